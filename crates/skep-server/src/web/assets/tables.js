// Databases and their tables.

import { call, close, openSession, pathOf } from "./api.js";
import {
  button, card, count, crumbs, empty, facts, fill, folderLink, grid, h, heading, href, later, list, number, size, tag,
  time,
} from "./dom.js";
import { draft } from "./sql.js";

const SAMPLE_ROWS = 10;

export function tablesPage([database = "default", table], signal) {
  return table === undefined ? databasePage(database, signal) : tablePage([database, table], signal);
}

async function databasePage(name, signal) {
  const [names, database] = await Promise.all(["", `/${pathOf([name])}`].map((it) => call(`/api/databases${it}`, { signal })));
  const sizes = [];
  const row = (table) => {
    const cells = [h("span"), h("span")];
    if (table.location) sizes.push([table.name, cells]);
    const link = h("a", { href: href("tables", name, table.name) }, table.name);
    const format = tag(table.format ?? "VIEW");
    return [[link, table.comment && h("small", table.comment)], table.kind, format, folderLink(table, cells[0]), cells[1]];
  };
  const tables = list(["Name.main", "Kind.wide", "Format", "Files.number.wide", "Size.number"], database.tables.map(row));
  measure(name, sizes, signal);

  const link = (other) => h("a", { href: href("tables", other), ariaCurrent: other === name ? "page" : null }, other);
  const none = empty("No tables yet. Create one in the ", h("a", { href: href("sql") }, "SQL box"), ".");
  return h("div.split", h("aside", h("h2", "Databases"), names.map(link)), h("div.page", [
    heading(h("h1", name)),
    facts({ Comment: database.comment, Folder: folderLink(database) }),
    card("Tables", count(database.tables.length, "table"), database.tables.length ? tables : none),
  ]));
}

/** One table after another, since each has its folders listed. */
async function measure(database, tables, signal) {
  for (const [table, [files, bytes]] of tables) {
    if (signal.aborted) return;
    await call(`/api/databases/${pathOf([database, table])}/files`, { signal }).then(
      (held) => [fill(files, number(held.files)), fill(bytes, size(held.bytes))],
      (error) => Object.assign(fill(bytes, "unknown"), { title: error.message }),
    );
  }
}

async function tablePage(names, signal) {
  const url = `/api/databases/${pathOf(names)}`;
  const table = await call(url, { signal });
  const holdings = table.location && call(`${url}/files`, { signal });
  const measured = (show) => {
    if (!holdings) return null;
    const value = h("span", "…");
    holdings.then(show, () => "unknown").then((text) => fill(value, text));
    return value;
  };
  const select = (rows) => `SELECT * FROM ${table.quotedName} LIMIT ${rows}`;
  const column = (it) => [[it.name, it.partition && tag("partition"), it.comment && h("small", it.comment)], h("code", it.type)];
  const columns = card("Columns", count(table.columns.length, "column"), list(["Name.main", "Type.main"], table.columns.map(column)));
  const isPartitioned = holdings && table.columns.some((it) => it.partition);
  return [
    heading(crumbs("tables", "Tables", names), button("Query", () => draft(select(100)), ".primary")),
    table.comment && h("p.lead", table.comment),
    facts({
      Kind: table.kind,
      Format: table.format,
      Size: measured((held) => size(held.bytes)),
      Files: measured((held) => number(held.files)),
      Owner: table.owner,
      Created: time(table.created),
      Folder: folderLink(table),
    }),
    isPartitioned ? h("div.pair", columns, later(holdings.then(partitions))) : columns,
    card("Sample", `Up to ${SAMPLE_ROWS} rows`, later(sample(select(SAMPLE_ROWS), signal))),
    card("Definition", null, h("pre.scroll", table.ddl)),
  ];
}

function partitions({ partitionCount, partitions }) {
  const row = (it) => [folderLink(it, it.name), number(it.files), size(it.bytes)];
  const some = partitions.length < partitionCount ? `The first ${partitions.length} of ` : "";
  const rows = list(["Name.main", "Files.number", "Size.number"], partitions.map(row));
  return card("Partitions", some + count(partitionCount, "partition"), partitionCount ? rows : empty("None yet"));
}

/** In a session of its own, whose end stops the query. */
async function sample(sql, signal) {
  const session = await openSession();
  const end = () => close(session);
  addEventListener("pagehide", end);
  try {
    const { result } = await call(session, { method: "POST", body: sql, signal });
    const { columns, rows } = await call(`/api/results/${result}`, { signal });
    return grid({ rows, columns: columns.map((it) => ({ ...it, name: it.name.slice(it.name.indexOf(".") + 1) })) });
  } finally {
    removeEventListener("pagehide", end);
    end();
  }
}
