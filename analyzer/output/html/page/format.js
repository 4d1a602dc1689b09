// Figures, worded as the text report words them.

function formatDuration(ns) {
  if (ns === 0) return "0 ms";
  if (ns >= 999.5e6) return `${(ns / 1e9).toFixed(ns < 9.995e9 ? 2 : ns < 99.95e9 ? 1 : 0)} s`;
  if (ns >= 99.5e3) return `${(ns / 1e6).toFixed(ns < 995e3 ? 2 : ns < 99.95e6 ? 1 : 0)} ms`;
  return `${(ns / 1e3).toFixed(ns < 9.95e3 ? 1 : 0)} µs`;
}

// A moment, with enough digits to tell it from one `resolution` later.
function formatTime(ns, resolution) {
  const [scale, unit] = Math.abs(ns) >= 1e9 || resolution >= 1e8 ? [1e9, "s"] : [1e6, "ms"];
  const digits = clamp(Math.ceil(Math.log10(scale / resolution) - 1e-9), 0, 9);
  return `${(ns / scale).toFixed(digits)} ${unit}`;
}

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.length; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit > 0 && bytes < 99.95 ? 1 : 0)} ${units[unit]}`;
}

function formatCount(count) {
  return count.toLocaleString("en-US");
}

function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.5 ? "<1%" : `${Math.round(percent)}%`;
}

function formatStep(index) {
  return index < 0 ? "start-up" : `step ${index}`;
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function clamp(value, least, greatest) {
  return Math.min(Math.max(value, least), greatest);
}
