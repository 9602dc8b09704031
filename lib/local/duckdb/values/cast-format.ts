import { fail, refuse } from '../../../sql/error.ts';
import { formatMoment, hasElement, type MomentKind } from './time-format.ts';
import { parseMoment } from './time-parse.ts';

/** The elements of CAST's FORMAT clause as those of FORMAT_TIMESTAMP, each before any that it starts with. */
const ELEMENTS = {
  YYYY: '%E4Y',
  YY: '%y',
  MONTH: '%B',
  MON: '%b',
  MM: '%m',
  MI: '%M',
  DDD: '%j',
  DD: '%d',
  DAY: '%A',
  DY: '%a',
  HH24: '%H',
  HH12: '%I',
  HH: '%I',
  SS: '%S',
  AM: '%p',
  PM: '%p',
  'TZH:TZM': '%Ez',
};
const PIECE = new RegExp(
  `"[^"\\\\]*"|[-./,';: ]|(?!YYY[^Y]|YYY$|SSSSS)(?:${Object.keys(ELEMENTS).join('|')})|FF[1-9]|([^]+)`,
  'gi',
);

function translate(
  format: string,
  kind: MomentKind,
  each: (element: string | undefined, piece: string) => string,
): string {
  return format.replace(PIECE, (piece, unknown?: string) => {
    if (unknown) refuse(`The CAST format element at "${unknown}"`);
    const element = /^FF/i.test(piece) ? `%E${piece[2]}S` : ELEMENTS[piece.toUpperCase() as 'MM'];
    if (element && !hasElement(kind, element.slice(1))) fail(`${kind} does not support the format element ${piece}`);
    return each(element, piece);
  });
}

export function castToFormatted(moment: bigint, format: string, kind: MomentKind, zone?: string): string {
  return translate(format, kind, (element, piece) => {
    if (!element) return piece.replaceAll('"', '');
    const text = formatMoment(element, moment, kind, zone).replace(/^\d\d\./, '');
    if (/^[a-z]/.test(piece)) return text.toLowerCase();
    return /^.[a-z]/.test(piece) && element !== '%p' ? text : text.toUpperCase();
  });
}

export function castFromFormatted(text: string, format: string, kind: MomentKind, zone?: string): bigint {
  const elements = translate(format, kind, (element, piece) =>
    element === '%E4Y' ? '%Y' : (element ?? piece.replaceAll('"', '').replaceAll('%', '%%')),
  );
  // What these leave out comes from today's date.
  if (
    /%[yjAa]|(?<!%S\.)%E/.test(elements) ||
    (kind !== 'TIME' && !(elements.includes('%Y') && /%[mbB]/.test(elements)))
  ) {
    refuse(`CAST from a STRING with the format '${format}'`);
  }
  return parseMoment(elements.replace(/%S\.%E(\d)S/, '%E$1S'), text, kind, zone);
}
