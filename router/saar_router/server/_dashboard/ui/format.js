// Figures as people read them.

const NONE = "–";

export const whole = (number) => number.toLocaleString("en");
export const counted = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const score = (number) => number?.toFixed(2) ?? NONE;
export const percent = (part, all) => (all && part !== null ? `${Math.round((100 * part) / all)}%` : NONE);

export const tokens = (number) =>
  number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

export const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

// A column's amounts share the decimals that its largest needs. Prices name no currency.
export function moneyLike(amounts) {
  const largest = Math.max(...amounts.map(Math.abs));
  const digits = largest > 0 ? Math.min(8, Math.max(2, 3 - Math.floor(Math.log10(largest)))) : 0;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", options).format;
}

export const money = (amount) => moneyLike([amount])(amount);

export function saving({ cost, baseline_cost }) {
  return percent(baseline_cost - cost, baseline_cost).replace("-", "−");
}

export const shortShare = ({ short_turns, assessed_turns }) => percent(short_turns, assessed_turns);

export function clock(iso) {
  const time = new Date(iso);
  const isToday = time.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${time.toLocaleDateString("en", { month: "short", day: "numeric" })} `;
  return day + time.toLocaleTimeString("en", { hourCycle: "h23" });
}

export const share = (fraction) => (fraction === null ? NONE : percent(fraction, 1));

export const signed = (number) => `${number < 0 ? "−" : number > 0 ? "+" : ""}${Math.abs(number)}`;

// Few digits, for an axis.
export const brief = (number) => (number >= 1000 ? tokens(number) : String(Number(number.toPrecision(3))));
