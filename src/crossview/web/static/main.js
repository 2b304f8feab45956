import { watchActivity } from "./activity.js";
import { byId } from "./dom.js";
import { showDuplicates } from "./duplicates.js";
import { showLibrary } from "./library.js";
import { showResults } from "./results.js";
import { announce, onRoute } from "./route.js";
import "./search-box.js";
import { showTeaching } from "./teach.js";
import { closeViewer } from "./viewer.js";

const views = { search: showResults, library: showLibrary, duplicates: showDuplicates, teach: showTeaching };

onRoute(({ view, q }) => {
  const current = Object.hasOwn(views, view) ? view : "search";
  for (const name of Object.keys(views)) {
    byId(`view-${name}`).hidden = name !== current;
    document.querySelector(`nav [data-view=${name}]`).ariaCurrent = name === current ? "page" : null;
  }
  document.title = q ? `${q} – crossview` : "crossview";
  closeViewer();
  scrollTo(0, 0);
  views[current]();
});

announce();
watchActivity();
