const formats = [0, 1, 2, 3].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));

export const number = (n) => formats[n >= 100 ? 0 : n >= 10 ? 1 : n >= 0.1 ? 2 : 3].format(n);
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
// sentence leaves a first word alone if it looks like a setting or a path.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [big, unit, small, smallUnit] =
    whole < 3600 ? [60, "min", 1, "s"] : whole < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((whole % big) / small);
  return `${Math.floor(whole / big)} ${unit}` + (rest ? ` ${rest} ${smallUnit}` : "");
}

// precise is for wakes, which may be over in an instant.
export function precise(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 10 ? `${seconds.toFixed(1)} s` : duration(seconds);
}
