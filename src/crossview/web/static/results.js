// The grid: pages of hits as the user scrolls, under a divider or by month.

import { get } from "./api.js";
import { button, byId, count, element, fill } from "./dom.js";
import { go, question, route } from "./route.js";
import { addToStack, createTile, focusTile } from "./tile.js";
import { openViewer } from "./viewer.js";

const [PAGE, MAX_PAGE] = [60, 200];
const [container, state] = [byId("results"), byId("results-state")];
const month = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "long" });
let list = null;

/** The hits of one address. */
class ResultList {
  hits = [];
  tiles = new Map();
  nextOffset = 0;
  #asked = route();
  #isSearch = question() !== null;
  #aborter = new AbortController();
  #loading = null;
  #heading;
  #grid;

  abandon() {
    this.#aborter.abort();
  }

  /** After a mark: the same hits in their new order, as many as before, so that the user keeps their place. */
  async reorder() {
    const hits = [];
    let offset = 0;
    while (offset !== null && hits.length < this.hits.length) {
      const page = await this.#fetch(offset, Math.min(MAX_PAGE, this.hits.length - hits.length));
      hits.push(...page.hits);
      offset = page.next_offset;
    }
    [this.hits, this.tiles, this.nextOffset, this.#heading, this.#grid] = [[], new Map(), offset, undefined, undefined];
    fill(container);
    hits.forEach((hit) => this.#place(hit));
  }

  #fetch(offset, limit) {
    return get("/search", { ...this.#asked, view: null, offset, limit, inline: true }, this.#aborter.signal);
  }

  loadMore() {
    if (this.nextOffset === null) return null;
    this.#loading ??= this.#load().finally(() => (this.#loading = null));
    return this.#loading;
  }

  async #load() {
    const isFirst = this.nextOffset === 0;
    const waiting = this.#isSearch ? "Searching…" : "Loading…";
    container.ariaBusy = isFirst;
    fill(state, waiting);
    const slow = setTimeout(() => this === list && fill(state, `${waiting} The first search has to load the model.`), 4000);
    try {
      const page = await this.#fetch(this.nextOffset, PAGE);
      if (isFirst) fill(container);
      page.hits.forEach((hit) => this.#place(hit));
      this.nextOffset = page.next_offset;
      fill(state, this.hits.length ? count(this.hits.length, "result") : await this.#whyEmpty());
      watchEnd();
    } catch (error) {
      if (this !== list) return;
      if (isFirst) fill(container);
      this.nextOffset = null;
      fill(state, element("h2", {}, "That did not work"), element("p", { class: "error" }, error.message), button("Try again", showResults));
    } finally {
      clearTimeout(slow);
      if (this === list) container.ariaBusy = false;
    }
  }

  #place(hit) {
    if (this.tiles.has(hit.id)) return; // the library changed between two pages
    const tile = createTile(hit, this.#isSearch, () => openViewer(this, hit, { onMark: () => this.reorder(), onClose: focusHit }));
    const leader = hit.stack !== hit.id && this.tiles.get(hit.stack);
    if (leader) addToStack(leader, tile);
    else this.#gridFor(hit).append(tile);
    this.tiles.set(hit.id, tile);
    this.hits.push(hit);
  }

  #gridFor(hit) {
    let heading = month.format(new Date(hit.taken_at));
    if (this.#isSearch) {
      const weak = this.#grid ? "Weaker matches" : "Nothing matches well. These come closest";
      heading = this.#heading || (hit.confident ? "" : weak);
    }
    if (heading !== this.#heading) {
      if (heading) container.append(element("h2", { class: this.#isSearch && "divider" }, heading));
      container.append((this.#grid = element("div", { class: "grid" })));
      this.#heading = heading;
    }
    return this.#grid;
  }

  async #whyEmpty() {
    const { photos, videos, audio, roots } = await get("/library", {}, this.#aborter.signal);
    const explain = (title, advice, action) => [element("h2", {}, title), element("p", {}, advice), action];
    if (photos + videos + audio) {
      if (/["“「«].+["”」»]/.test(this.#asked.q ?? "")) return explain("No file has that phrase", "Words in quotes have to occur in a subtitle, in speech or in a name.");
      return explain("Nothing passes these filters", "Widen the dates, the kind or the folder.", button("Clear the filters", () => go(question() ?? {})));
    }
    const toLibrary = button(roots.length ? "Open the library" : "Add a folder", () => go({ view: "library" }), { class: "primary" });
    return roots.length
      ? explain("Nothing is indexed yet", "Photos appear here as they are read.", toLibrary)
      : explain("Your library is empty", "Add a folder of photos and videos. They stay where they are, and are only read.", toLibrary);
  }
}

const nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && list?.loadMore(), { rootMargin: "600px" });

function watchEnd() {
  nearEnd.disconnect(); // observing anew reports it again if it is still in sight
  nearEnd.observe(state);
}

function focusHit(hit) {
  focusTile(list.tiles.get(hit.id) ?? container.querySelector(".tile"));
}

export function showResults() {
  list?.abandon();
  list = new ResultList();
  return list.loadMore();
}

/** Whether new files can be shown without taking anything from under the user's eyes. */
export const canRefreshQuietly = () => !list?.hits.length || (!question() && scrollY < 50 && !container.matches(":focus-within"));

container.addEventListener("keydown", (event) => {
  const [from, step] = [event.target.closest(".tile"), { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key]];
  if (!from || !step || event.altKey) return;
  event.preventDefault();
  const tiles = [...container.querySelectorAll(".tile:not([hidden])")];
  const ahead = step > 0 ? tiles.slice(tiles.indexOf(from) + 1) : tiles.slice(0, tiles.indexOf(from)).reverse();
  const middle = from.offsetLeft + from.offsetWidth / 2;
  const isInLine = (tile) => tile.offsetTop !== from.offsetTop && (step > 0 ? tile.offsetLeft + tile.offsetWidth + 4 >= middle : tile.offsetLeft <= middle);
  focusTile(/Left|Right/.test(event.key) ? ahead[0] : (ahead.find(isInLine) ?? ahead.at(-1)));
});
