// The OpenAPI description as a page, with a form for each read. It needs nothing from outside.

import { address } from "./api.js";
import { byId, element, fill } from "./dom.js";

const description = await (await fetch("/openapi.json")).json();

/** A schema as an outline of its fields and their types. */
function outline(schema) {
  if (schema.$ref) return outline(description.components.schemas[schema.$ref.split("/").at(-1)]);
  if (schema.properties) return Object.fromEntries(Object.entries(schema.properties).map(([name, part]) => [name, outline(part)]));
  if (schema.items) return [outline(schema.items)];
  const choices = schema.anyOf?.map(outline) ?? schema.enum ?? [schema.type];
  const type = choices.find((choice) => typeof choice === "object") ?? choices.join(" | ");
  return typeof type === "string" && schema.description ? `${type}. ${schema.description}` : type;
}

function body(title, part) {
  const schema = part?.content?.["application/json"]?.schema;
  return schema ? [element("p", {}, title), element("pre", {}, JSON.stringify(outline(schema), null, 2))] : [];
}

function tryOut(path, parameters) {
  function onsubmit(event) {
    event.preventDefault();
    const { id, ...query } = Object.fromEntries(new FormData(event.target));
    open(address(path.replace("{id}", encodeURIComponent(id)), query));
  }
  const fields = parameters.map(({ name, required, schema }) => element("label", {}, name, element("input", { name, required, placeholder: outline(schema) })));
  return element("form", { onsubmit }, fields, element("button", {}, "Try it"));
}

const operations = Object.entries(description.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) =>
    element(
      "details",
      {},
      element("summary", {}, element("code", {}, `${method.toUpperCase()} ${path}`), element("span", { class: "muted" }, ` ${operation.description}`)),
      method === "get" && tryOut(path, operation.parameters ?? []),
      body("Takes", operation.requestBody),
      body("Gives", Object.values(operation.responses)[0]),
    ),
  ),
);
fill(byId("operations"), operations);
