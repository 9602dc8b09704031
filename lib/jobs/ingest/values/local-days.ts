// A column of timestamps has few days and many times. What is slow about a zone is worked out here once for each day.
import { boundedCache } from '../../../time/bounded-cache.ts';
import { DAY, MINUTE } from '../../../time/duration.ts';
import { formatInstant, zoneNamed } from '../../../time/zone.ts';
import { BadRow } from './bad-row.ts';
import { readDate, type DateStyle } from './times.ts';

export interface LocalDay {
  /** The zone's offset as it is written after a time, such as `+09:00` or `Z`. */
  offset: Buffer;
  offsetMinutes: number;
  /** The day before, the day itself and the day after, each with its `T`. */
  dates: string[];
}

const REMEMBERED_DAYS = 50_000;

/** Describes the day YYYYMMDD in a zone. Null if its clocks change around then, or the calendar's end is near. */
export const localDays = boundedCache(16, (timezone: string): ((day: number) => LocalDay | null) => {
  const zone = zoneNamed(timezone);
  return boundedCache(REMEMBERED_DAYS, (day: number) => {
    if (day < 2_00_00 || day > 9999_00_00) return null;
    const wall = Date.parse(
      String(day)
        .padStart(8, '0')
        .replace(/(....)(..)(..)/, '$1-$2-$3'),
    );
    if (zone.changeBetween(wall - DAY, wall + 2 * DAY) !== undefined) return null;
    const offsetMinutes = zone.offsetAt(wall) / MINUTE;
    const offset = Buffer.from(offsetMinutes === 0 ? 'Z' : formatInstant(timezone, wall).slice(19));
    const dates = [-DAY, 0, DAY].map((shift) => new Date(wall + shift).toISOString().slice(0, 11));
    return { offset, offsetMinutes, dates };
  });
});

const DAY_SECONDS = DAY / 1000;
const TWO_DIGITS = Array.from({ length: 60 }, (_, value) => String(value).padStart(2, '0'));

/** A time of the day, given in seconds, in ISO 8601 and UTC. */
export function utcText({ dates, offsetMinutes }: LocalDay, secondOfDay: number, isUtc: boolean): string {
  const seconds = DAY_SECONDS + secondOfDay - (isUtc ? 0 : offsetMinutes * 60);
  const [hour, minute] = [Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60];
  return `${dates[Math.floor(seconds / DAY_SECONDS)]}${TWO_DIGITS[hour]}:${TWO_DIGITS[minute]}:${TWO_DIGITS[seconds % 60]}Z`;
}

const EVERYDAY = /^([\d/.-]{6,10})[ T]([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(Z?)$/;

/** Reads timestamps such as `2027/1/2 3:04`, and leaves all others, good or bad, to `readTimestamp`. */
export function everydayTimestamps(style: DateStyle, timezone: string): (text: string) => string | undefined {
  const localDay = localDays(timezone);
  const dayOf = boundedCache(REMEMBERED_DAYS, (date: string) => {
    try {
      return localDay(Number(readDate(date, style).replaceAll('-', '')));
    } catch (error) {
      if (error instanceof BadRow) return null;
      throw error;
    }
  });
  return (text) => {
    const found = EVERYDAY.exec(text);
    const day = found && dayOf(found[1]!);
    return day ? utcText(day, +found[2]! * 3600 + +found[3]! * 60 + +(found[4] ?? 0), found[5] === 'Z') : undefined;
  };
}
