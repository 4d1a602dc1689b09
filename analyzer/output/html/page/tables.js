// The tables: searches, compiles, loads, processes, and the trace's own facts.

function durationColumn(title, key) {
  return { title, kind: "number", value: (row) => row[key] || null, show: formatDuration };
}

function textColumn(title, key, kind = "name") {
  return { title, kind, value: (row) => row[key] };
}

const PLACE_COLUMNS = [
  { title: "Duration", kind: "number", value: (row) => row.duration, show: formatDuration },
  { title: "Start", kind: "number", value: (row) => row.start, show: (ns) => formatTime(ns, 1e6) },
  { title: "Step", kind: "short", value: (row) => row.step, show: formatStep },
];

const SITE_COLUMN = {
  ...textColumn("Site", "site", "short"),
  show: (site) => Object.assign(element("span", "", site.split("/").at(-1)), { title: site }),
};

const SEARCH_COLUMNS = [
  ...PLACE_COLUMNS,
  {
    ...textColumn("Tuner", "tuner", "short"),
    show: (tuner, row) => [tuner, inferredTag(row.inferred)],
  },
  textColumn("Problem", "shape", "problem"),
  { title: "Candidates", kind: "number", value: (row) => row.candidates, show: formatCount },
  durationColumn("Build", "build"),
  durationColumn("Compile", "compile"),
  durationColumn("Load", "load"),
  durationColumn("Timing", "timing"),
  durationColumn("Best", "winnerTime"),
  textColumn("Winner", "winner"),
  durationColumn("Worst", "slowestTime"),
  textColumn("Slowest", "slowest"),
  SITE_COLUMN,
];

const COMPILE_COLUMNS = [
  ...PLACE_COLUMNS,
  textColumn("Compiler", "kind", "short"),
  textColumn("Cache", "outcome", "short"),
  textColumn("Name", "name", "prose"),
  SITE_COLUMN,
];

const LOAD_COLUMNS = [
  ...PLACE_COLUMNS,
  textColumn("Kind", "kind", "short"),
  { title: "Size", kind: "number", value: (row) => row.bytes, show: formatBytes },
  textColumn("During", "call", "short"),
  textColumn("Name", "name"),
];

function showEvents(id, columns, { count, rows }, read, timeline) {
  if (!count) return fill(id);
  const reveal = ({ start, duration }) => timeline.reveal(start, start + duration);
  const table = new SortableTable(columns, rows.map(read), reveal);
  const kept = rows.length < count ? `The longest ${formatCount(rows.length)} of ` : "";
  const caption = `${kept}${formatCount(count)} in all. Click a row to see it on the timeline.`;
  table.sortBy(0);
  fill(id, table.node, element("p", "muted", caption));
}

function showTables(process, timeline) {
  showEvents("searches", SEARCH_COLUMNS, process.searches, readSearch, timeline);
  showEvents("compiles", COMPILE_COLUMNS, process.compiles, readColdEvent, timeline);
  showEvents("loads", LOAD_COLUMNS, process.loads, readColdEvent, timeline);
}

function showProcesses(processes, onSelect) {
  if (processes.length < 2) return fill("processes");
  const coldTimes = ({ startup, focus }) =>
    startup.causes.map((ns, cause) => ns + (focus?.causes[cause] ?? 0));
  const longest = Math.max(...processes.map((process) => sum(coldTimes(process))));
  const columns = [
    {
      title: "Process",
      kind: "short",
      value: (process) => processes.indexOf(process),
      show: (_, process) => [
        process.label,
        process === report.processes[0] && element("span", "tag", "slowest"),
      ],
    },
    {
      title: "Start-up",
      kind: "number",
      value: ({ startup }) => startup.wall,
      show: formatDuration,
    },
    { title: "Slow step", kind: "number", value: ({ focus }) => focus?.wall, show: formatDuration },
    {
      title: "Steady step",
      kind: "number",
      value: ({ steady }) => steady?.wall,
      show: formatDuration,
    },
    durationColumn("Waited for others", "waited"),
    {
      title: "Start-up and slow step, by cause",
      kind: "name",
      value: (process) => sum(coldTimes(process)),
      show: (_, process) => stackedBar(coldTimes(process), longest),
    },
  ];
  const missing = report.processCount - processes.length;
  const caption = [
    missing > 0 && `${formatCount(missing)} more are left out. `,
    "Click a process to see its report.",
  ];
  fill(
    "processes",
    new SortableTable(columns, processes, onSelect).node,
    element("p", "muted", caption),
  );
}

function showAbout({ detail, properties }) {
  const disclosure = (title, content) =>
    element("details", "", element("summary", "", title), content);
  const columns = ["Kind", "Name", "Value"].map((title, index) => ({
    title,
    kind: "prose",
    value: (property) => nameAt(property[index]),
  }));
  fill(
    "about",
    element("p", "lines", report.complete && report.notices, detail),
    properties.length > 0 &&
      disclosure("Versions and settings", new SortableTable(columns, properties).node),
    disclosure("The report as text", element("pre", "", report.text)),
    element("p", "muted", `Made by coldspot ${report.version}.`),
  );
}
