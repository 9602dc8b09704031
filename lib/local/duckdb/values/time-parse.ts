import { fail, refuse } from '../../../sql/error.ts';
import {
  checkMoment,
  civilOf,
  dateFrom,
  daysFromCivil,
  instantOf,
  MICROS,
  startOf,
} from '../../../sql/values/calendar.ts';
import { boundedCache } from '../../../time/bounded-cache.ts';
import {
  COMPOSITES,
  DAY_NAMES,
  ELEMENT,
  hasElement,
  isoWeekOf,
  letterOf,
  MONTH_NAMES,
  type MomentKind,
} from './time-format.ts';

/** What the elements have said so far. A later element overrides an earlier. */
interface Reading {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  micro: number;
  century?: number;
  shortYear?: number;
  isTwelveHour?: boolean;
  isAfternoon?: boolean;
  dayOfYear?: number;
  isoYear?: number;
  isoDay?: number;
  week?: { number: number; kind: string };
  weekday?: number;
  epoch?: bigint;
  zone?: string;
}

/** What an element matches, and what it says; undefined when the value is out of range. */
type Reader = [RegExp, (text: string) => Partial<Reading> | undefined];

const number = (width: number, low: number, high: number, say: (n: number) => Partial<Reading>): Reader => [
  new RegExp(` *\\d{1,${width}}`, 'y'),
  (text) => (Number(text) >= low && Number(text) <= high ? say(Number(text)) : undefined),
];

const unpadded = ([pattern, say]: Reader): Reader => [new RegExp(`(?! )${pattern.source}`, 'y'), say];

const named = (names: string[], say: (index: number) => Partial<Reading>): Reader => [
  new RegExp([...names, ...names.map((name) => name.slice(0, 3))].join('|'), 'iy'),
  (text) => say(names.findIndex((name) => name.toLowerCase().startsWith(text.toLowerCase()))),
];

const BY_CALENDAR = { dayOfYear: undefined, isoDay: undefined, week: undefined };
const fullYear = (year: number): Partial<Reading> => ({
  year,
  century: undefined,
  shortYear: undefined,
  isoYear: undefined,
});
const pivot = (year: number): number => year + (year < 69 ? 2000 : 1900);
const weekOf = (kind: string, low: number): Reader =>
  number(2, low, 53, (n) => ({ ...BY_CALENDAR, week: { number: n, kind } }));
const offset: Reader = [/z|[+-]\d\d?(:?\d\d)?/iy, (text) => ({ zone: /z/i.test(text) ? 'UTC' : text })];

const READERS: Record<string, Reader> = {
  Aa: named(DAY_NAMES, (weekday) => ({ weekday })),
  Bbh: named(MONTH_NAMES, (i) => ({ ...BY_CALENDAR, month: i + 1 })),
  C: number(2, 0, 99, (century) => ({ century })),
  de: number(2, 1, 31, (day) => ({ ...BY_CALENDAR, day })),
  G: number(4, 0, 9999, (isoYear) => ({ isoYear })),
  g: number(2, 0, 99, (year) => ({ isoYear: pivot(year) })),
  Hk: number(2, 0, 23, (hour) => ({ hour, isTwelveHour: false })),
  Il: number(2, 1, 12, (hour) => ({ hour: hour % 12, isTwelveHour: true })),
  J: number(3, 1, 371, (isoDay) => ({ ...BY_CALENDAR, isoDay })),
  j: unpadded(number(3, 1, 366, (dayOfYear) => ({ ...BY_CALENDAR, dayOfYear }))),
  M: number(2, 0, 59, (minute) => ({ minute })),
  m: number(2, 1, 12, (month) => ({ ...BY_CALENDAR, month })),
  nt: [/\s*/y, () => ({})],
  Pp: [/[ap]m/iy, (text) => ({ isAfternoon: /p/i.test(text) })],
  Q: number(1, 1, 4, (quarter) => ({ ...BY_CALENDAR, month: quarter * 3 - 2, day: 1 })),
  S: number(2, 0, 60, (second) => ({ second })),
  s: [/-?\d+/y, (text) => ({ epoch: BigInt(text) })],
  U: weekOf('U', 0),
  u: number(1, 1, 7, (day) => ({ weekday: day % 7 })),
  V: weekOf('V', 1),
  W: weekOf('W', 0),
  w: number(1, 0, 6, (weekday) => ({ weekday })),
  Y: number(4, 0, 9999, fullYear),
  y: number(2, 0, 99, (shortYear) => ({ shortYear, isoYear: undefined })),
  Z: [/\S+/y, (zone) => ({ zone })],
  z: offset,
  '%': [/%/y, () => ({})],
};

const fractional = (places: string): Reader => [
  new RegExp(`\\d\\d?(\\.\\d{1,${places === '*' ? '' : places}})?`, 'y'),
  (text) => {
    const [second, digits = ''] = text.split('.');
    return Number(second) > 60
      ? undefined
      : { second: Number(second), micro: Number(digits.padEnd(6, '0').slice(0, 6)) };
  },
];

function readerFor(element: string): Reader {
  const letter = letterOf(element);
  if (letter === 'Ez') return offset;
  if (letter === 'E4Y') return [/\d{4}/y, (text) => fullYear(Number(text))];
  if (/^E.+S$/.test(letter)) return letter === 'E0S' ? READERS.S! : fractional(letter.slice(1, -1));
  return (
    Object.entries(READERS).find(([letters]) => letter.length === 1 && letters.includes(letter))?.[1] ??
    refuse(`The format element ${element}`)
  );
}

const compile = boundedCache(100, (key: string): (Reader | string)[] => {
  const [kind, format] = [key.slice(0, key.indexOf(' ')) as MomentKind, key.slice(key.indexOf(' ') + 1)];
  const expanded = format.replace(ELEMENT, (element) => {
    const letter = letterOf(element);
    return hasElement(kind, letter)
      ? (COMPOSITES[letter] ?? element)
      : fail(`Invalid format: ${element} is not allowed for the ${kind} type`);
  });
  const parts = expanded.trim().match(new RegExp(`${ELEMENT.source}|\\s+|[^]`, 'g')) ?? [];
  return parts.map((part) => (/^\s/.test(part) ? READERS.nt! : part.startsWith('%') ? readerFor(part) : part));
});

function dayFrom(reading: Reading): number | undefined {
  const { century, shortYear, week, weekday, isoYear, isoDay, dayOfYear } = reading;
  const year =
    century === undefined
      ? shortYear === undefined
        ? reading.year
        : pivot(shortYear)
      : century * 100 + (shortYear ?? 0);
  if (isoYear !== undefined || isoDay !== undefined || week?.kind === 'V') {
    const fourth = daysFromCivil(isoYear ?? 1970, 1, 4);
    const into = isoDay ?? (week ? (week.number - 1) * 7 + (((weekday ?? 1) + 6) % 7) + 1 : 1);
    const days = fourth - isoWeekOf(fourth).day + into;
    return isoWeekOf(days).year === (isoYear ?? 1970) ? days : undefined;
  }
  const first = daysFromCivil(year, 1, 1);
  if (dayOfYear) return civilOf(first + dayOfYear - 1).year === year ? first + dayOfYear - 1 : undefined;
  if (!week) return dateFrom(year, reading.month, reading.day);
  const start = week.kind === 'W' ? 1 : 0;
  return (
    first + ((start + 7 - civilOf(first).weekday) % 7) + (week.number - 1) * 7 + (((weekday ?? start) + 7 - start) % 7)
  );
}

/** PARSE_DATE and its kin. What the format leaves out comes from 1970-01-01 00:00:00. */
export function parseMoment(format: string, given: string, kind: MomentKind, zone = 'UTC'): bigint {
  const mismatch = (): never => fail(`Failed to parse input string "${given}"`);
  const text = given.trim();
  const reading: Reading = { year: 1970, month: 1, day: 1, hour: 0, minute: 0, second: 0, micro: 0 };
  let at = 0;
  for (const part of compile(`${kind} ${format}`)) {
    if (typeof part === 'string') {
      if (text[at++] !== part) mismatch();
      continue;
    }
    const [pattern, say] = part;

    pattern.lastIndex = at;
    const [found] = pattern.exec(text) ?? mismatch();
    Object.assign(reading, say(found) ?? mismatch());
    at += found.length;
  }
  if (at < text.length) mismatch();
  if (reading.epoch !== undefined) return checkMoment(reading.epoch * MICROS.SECOND);
  const hour = reading.hour + (reading.isTwelveHour && reading.isAfternoon ? 12 : 0);
  const clock =
    ((hour * 60 + reading.minute) * 60 + reading.second) * 1e6 + (reading.second === 60 ? 0 : reading.micro);
  return instantOf(startOf(dayFrom(reading) ?? mismatch()) + BigInt(clock), reading.zone ?? zone);
}
