// What the text of a cell looks like, whatever type its column is declared with.
import { amountOf } from './amounts.ts';
import { LIKELY_NULL, narrowed } from './read.ts';

/** What most cells of a column hold. */
export type Content = 'number' | 'date' | 'text';

const WORDS =
  'totals?|totale?s|totale|totaal|totalt|subtotale?s?|sous-total|sums?|summe|summa|suma|somme|soma|gesamt|insgesamt|' +
  'zusammen|gesamtsumme|gesamtergebnis|zwischensumme|overall|all|ensemble|razem|ogółem|celkem|yhteensä|i alt|toplam|' +
  'összesen|итого|всего|jumlah';
const CJK_WORDS = '[合総小中累總总]\\s*[計计]|総数|総額|全体|全国|汇总|합계|소계|총계';
/**
 * Matches a short text that begins or ends with a word for "total". In the middle of a sentence the word does not
 * count.
 */
const LABEL = new RegExp(
  `^\\P{L}*(?:${WORDS})(?!\\p{L})|(?<!\\p{L})(?:${WORDS})(?: ?\\(.*\\)|:.*|\\P{L}*)$|${CJK_WORDS}|計[)）】]?$`,
  'iu',
);
const LABEL_CHARACTERS = 80;
const LABEL_WORD = new RegExp(`(?<!\\p{L})(?:${WORDS})(?!\\p{L})|${CJK_WORDS}|計`, 'iu');
const AVERAGE_WORDS = 'average|avg\\.?|mean|durchschnitt|moyenne';
const AVERAGE = new RegExp(`^(?:${AVERAGE_WORDS}|平均)[:：]?$`, 'i');
/** A label that is nothing else, or that says what it is the total of after a colon. */
const BARE_LABEL = new RegExp(`^(?:(?:grand |sub[- ]?)?totals?|gesamt|summe|${CJK_WORDS}|計)\\s*(?:$|[:：])`, 'iu');
const OF_WHICH_WORDS =
  'of which|o/w|thereof|davon|darunter|dont|di cui|de los cuales|dos quais|waarvan|varav|heraf|w tym|z toho|' +
  'в том числе|из них';
const OF_WHICH = new RegExp(`^[-–(（]? ?(?:(?:${OF_WHICH_WORDS})[:,]? |うち(?!\\p{sc=Hiragana})|内訳|再掲|其中)`, 'iu');
/**
 * Every label, and every "of which" that is spelled out, has a word that begins with one of these, or else one of the last characters. So a
 * text that has none needs no closer look.
 */
export const STEMS = [
  ...`${WORDS}|${AVERAGE_WORDS}|${OF_WHICH_WORDS}`
    .replace(/\\?.\?/g, '')
    .split('|')
    .filter((words) => words !== 'o/w'),
  ...Array.from('計计総全总계均う訳掲其'),
];
const NOTE =
  /^(?:[*※#©†]|[-_=]{5}|\(?注|\(\d+ rows?|(?:出典|出所|資料|備考|sources?|notes?|quelle|fuente)\s*[:：]|(?:report )?(?:generated|exported|downloaded|printed)\b|copyright\b|end of )/i;
const UNIT =
  /^[[(（].*[\])）]$|[%°℃]|^(?:\p{Sc}|[kmc]?[gmlWVA]h?|[kMG]Wh?|ms|sec|min|hours?|days?|pcs|units?|USD|EUR|GBP|JPY|yen|(?:千|万|百万|億)?[円人件個台])$/u;
const DATE =
  /^\D{0,2}\d{1,4}[-/.年]\d\d?(?:[-/.月]\d|月?$)|^\d\d?:\d\d|^\d\d?[- ][a-z]{3,9}[- ]\d|^[a-z]{3,9} \d\d?, \d/i;

/** How many rows tell what each column holds. */
export const PROFILE_ROWS = 40;

export const isVacant = (text: string): boolean => text === '' || (text.length < 5 && LIKELY_NULL.test(text));
export const isLabel = (text: string): boolean =>
  text.length <= LABEL_CHARACTERS && (LABEL.test(text) || isAverage(text));
export const wordOfLabel = (label: string): string => (LABEL_WORD.exec(label)?.[0] ?? label).toLowerCase();
export const isAverage = (label: string): boolean => AVERAGE.test(label);
export const isBareLabel = (text: string): boolean => BARE_LABEL.test(text);
export const isNote = (text: string): boolean => NOTE.test(text);
/** The words with which a row says that it is part of the one above. */
export const ofWhichIn = (text: string): string | undefined => OF_WHICH.exec(text)?.[0];
export const isUnit = (text: string): boolean => UNIT.test(text);
/** Whether the text has only words from the lists in this file, and so is safe to log. */
export const isCommonText = (text: string): boolean =>
  !/[\p{L}\p{N}]/u.test(
    text
      .replace(NOTE, '')
      .replace(OF_WHICH, '')
      .replace(/^grand /i, '')
      .replace(LABEL_WORD, '')
      .replace(AVERAGE, ''),
  );

/** NaN for what is no number. A rate is none, because rates do not add up. */
export function numberIn(text: string, decimal: '.' | ','): number {
  const plain = text === '' || (decimal === ',' && text.includes('.')) ? NaN : Number(text);
  if (Number.isFinite(plain)) return plain;
  const amount = text === '' ? undefined : amountOf(narrowed(text));
  if (!amount || amount.isPercent) return NaN;
  const digits = amount.digits.replace(decimal === '.' ? /[,\s'’]/g : /[.\s'’]/g, '').replace(',', '.');
  return amount.isNegative ? -Number(digits) : Number(digits);
}

export function contentOf(text: string): Content {
  if (Number.isFinite(+text)) return 'number';
  const narrow = narrowed(text);
  if (DATE.test(narrow) && !/^\d+\.\d+$/.test(narrow)) return 'date';
  return /^[\d.,\s'’]+$/.test(amountOf(narrow)?.digits ?? '') ? 'number' : 'text';
}

export function contentsOf(rows: string[][], width: number): Content[] {
  const top = rows.slice(0, PROFILE_ROWS);
  return Array.from({ length: width }, (_, field) => {
    const counts = { number: 0, date: 0, text: 0 };
    for (const cells of top) {
      // Stop early once one kind has a majority.
      if (!isVacant(cells[field] ?? '') && ++counts[contentOf(cells[field]!)] * 2 > top.length) break;
    }
    const most = counts.number >= counts.date ? 'number' : 'date';
    return counts[most] > 0 && counts[most] >= counts.text ? most : 'text';
  });
}
