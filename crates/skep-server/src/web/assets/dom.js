// What the pages are built from. Text only ever becomes a text node, never markup.

import { pathOf } from "./api.js";

/** `h("a.button", {href}, "text")`. Children may be nested in arrays; null, undefined and false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** A place that shows the content once it has come. */
export function later(promise) {
  const place = h("div.later", h("p.empty", "Loading…"));
  promise.catch(problem).then((content) => fill(place, content));
  return place;
}

export const href = (...names) => `#/${pathOf(names)}`;
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const warnings = (lines) => lines.map((line) => h("p.warning", line));
export const empty = (...text) => h("p.empty", text);
export const tag = (text) => text && h("span.tag", text);
export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);
export const meter = (value) => h("progress", { value });
export const heading = (title, ...actions) => h("div.heading", title, h("div.actions", actions));
export const card = (title, note, ...content) =>
  h("section.card", title && h("div.card-title", h("h2", title), h("div.note", note)), content);

/** A title of links to each level above `names`. */
export function crumbs(page, root, names) {
  const level = (name, at) => (at === names.length ? h("span", name) : h("a", { href: href(page, ...names.slice(0, at)) }, name));
  return h("h1.crumbs", [root, ...names].map(level));
}

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value != null);
  return h("dl.facts", known.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** A heading is its text and then its classes: `.number` aligns right, and `.wide` is left out on a narrow screen. */
export function list(headings, rows) {
  const columns = headings.map((heading) => heading.match(/([^.]*)(.*)/));
  const row = (cells) => h("tr", cells.map((cell, at) => h(`td${columns[at][2]}`, cell)));
  const head = h("tr", columns.map(([, text, classes]) => h(`th${classes}`, text)));
  return h("div.scroll", h("table.list", h("thead", head), h("tbody", rows.map(row))));
}

export function grid({ columns, rows }) {
  const kind = (at) => (columns[at].numeric ? ".number" : "");
  const head = columns.map(({ name, type }, at) => h(`th${kind(at)}`, name, h("small", { title: type }, type)));
  const cell = (value, at) => h(`td${kind(at)}`, value === null ? h("span.null", "NULL") : visible(value));
  const body = rows.map((row, at) => h("tr", h("td.ordinal", at + 1), row.map(cell)));
  const table = h("table.grid", h("thead", h("tr", h("th.ordinal"), head)), h("tbody", body));
  return [h("div.scroll.tall", { tabIndex: 0 }, table), rows.length === 0 && empty("No rows")];
}

/** Text with a mark in place of each control character, such as ^A for Hive's usual delimiter. */
export function visible(text) {
  const name = (char) =>
    ({ "\t": "\\t", "\r": "\\r", "\n": "\\n", "\ufeff": "BOM" })[char] ?? `^${String.fromCharCode(char.charCodeAt(0) ^ 64)}`;
  return text.split(/([\x00-\x1f\x7f\ufeff])/).map((part, at) => (at % 2 ? h("span.control", name(part)) : part));
}

/** Only a location that has a path can be browsed. */
export function folderLink({ location, path }, text) {
  if (!path) return text ?? location;
  return h("a", { href: href("files", ...path.split("/").filter(Boolean)) }, text ?? path);
}

export const number = (value) => value.toLocaleString("en-US");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
/** This locale writes 2024-05-01 13:00:00. */
export const time = (millis) => new Date(millis).toLocaleString("sv-SE");

export function size(bytes) {
  const power = Math.floor(Math.log2(bytes || 1) / 10);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB` : `${bytes} B`;
}

export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
