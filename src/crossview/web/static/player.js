// Plays a video from a time: the file itself, or converted pieces of it if the browser cannot.

import { element, fill } from "./dom.js";

export class Player {
  #hit;
  #notice;
  #pieceSeconds;
  #inPieces;
  #offset = null; // where in the file the loaded source starts
  #ahead = null; // the piece that is being converted in advance: its start, and how to cancel it
  #target = 0; // the time to go to once it has loaded

  constructor(stage, hit, details, notice) {
    [this.#hit, this.#notice, this.#pieceSeconds, this.#inPieces] = [hit, notice, details.piece_seconds, !details.plays_as_is];
    this.video = element("video", { controls: true, playsinline: true, poster: hit.thumbnail, "aria-label": hit.name });
    this.video.addEventListener("loadedmetadata", () => this.#begin());
    this.video.addEventListener("ended", () => this.#nextPiece() && this.seek(this.#nextPiece()));
    this.video.addEventListener("error", () => this.#failed());
    fill(stage, this.video);
    this.seek(hit.start);
  }

  /** In the whole file. */
  get time() {
    return this.video.readyState ? this.#offset + this.video.currentTime : this.#target;
  }

  seek(seconds) {
    this.#target = Math.max(0, Math.min(seconds, this.#hit.duration - 0.1));
    const offset = this.#inPieces ? Math.floor(this.#target / this.#pieceSeconds) * this.#pieceSeconds : 0;
    if (offset === this.#offset) return this.video.readyState && this.#begin();
    if (this.#ahead?.start !== offset) this.#cancelAhead();
    this.#offset = offset;
    this.#notice(this.#inPieces && "Converting this video for the browser…");
    this.video.src = this.#inPieces ? this.#piece(offset) : `/api/media/${this.#hit.id}/file`;
  }

  stop() {
    this.#cancelAhead();
    this.#notice = () => {};
    this.#inPieces = true;
    this.video.removeAttribute("src");
    this.video.load(); // lets go of the connection
  }

  #piece(start) {
    return `/api/media/${this.#hit.id}/piece?start=${start}`;
  }

  #nextPiece() {
    const start = this.#offset + this.#pieceSeconds;
    return this.#inPieces && start < this.#hit.duration - 0.5 ? start : null;
  }

  #begin() {
    this.#notice(null);
    this.video.currentTime = this.#target - this.#offset;
    this.video.play().catch(() => {}); // if the browser wants a click first, the controls are there
    this.#convertAhead();
  }

  /** Asking for one byte has the next piece converted while this one plays. */
  #convertAhead() {
    const start = this.#nextPiece();
    if (!start || start === this.#ahead?.start) return;
    this.#ahead = { start, controller: new AbortController() };
    fetch(this.#piece(start), { headers: { Range: "bytes=0-0" }, signal: this.#ahead.controller.signal }).catch(() => {});
  }

  #cancelAhead() {
    this.#ahead?.controller.abort();
    this.#ahead = null;
  }

  #failed() {
    if (this.#inPieces) return this.#notice("This part of the video cannot be played. Download the file to open it elsewhere.");
    const reached = this.time;
    [this.#inPieces, this.#offset] = [true, null];
    this.seek(reached);
  }
}
