import { fail, refuse } from '../../../sql/error.ts';
import { JsonObject, readJson, type Json } from '../../../sql/values/json.ts';
import { boundedCache } from '../../../time/bounded-cache.ts';
import { foldNormalized } from './case-folding.ts';

// The analyzers that TEXT_ANALYZE and SEARCH name, which cut text into tokens.

export interface TextAnalyzer {
  name: string;
  /** Only LOG_ANALYZER has any. */
  delimiters: string[];
  tokensOf(text: string): string[];
}

type TokenFilter = (tokens: string[]) => string[];

const URL_ESCAPES = '21 26 2526 3B 3b 7C 7c 20 2B 2b 3D 3d 2520 5D 5d 5B 5b 3A 3a 0A 0a 2C 2c 28 29'.split(' ');
const DELIMITERS = [...`[]<>(){}|!;,'"*&?+/:=@.-$%\\_\n\r \t`.split(''), ...URL_ESCAPES.map((code) => `%${code}`)];

const asciiLower = (token: string): string => token.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

/** The reference does not say which of Unicode's two mappings applies to these letters. */
const unicodeLower = (token: string): string =>
  /[İΣ]/.test(token) ? refuse('UNICODE_LOWER of İ or Σ') : token.toLowerCase();

const invalid = (what: string): never => fail(`Invalid analyzer_options: ${what}`);

function membersOf(json: Json | undefined, known: string[]): Map<string, Json> {
  if (!(json instanceof JsonObject)) return invalid('expected a JSON object');
  for (const [key] of json.members) if (!known.includes(key)) refuse(`The analyzer option "${key}" in this place`);
  return new Map(json.members);
}

const stringsOf = (json: Json | undefined): string[] =>
  Array.isArray(json) && json.every((item) => typeof item === 'string') ? json : invalid('expected a list of strings');

function normalizerOf(json: Json | undefined): (token: string) => string {
  const settings = membersOf(json, ['mode', 'icu_normalize_mode', 'icu_case_folding']);
  const mode = settings.get('mode');
  if (mode === 'NONE') return (token) => token;
  if (mode === 'LOWER') return asciiLower;
  if (mode === 'UNICODE_LOWER') return unicodeLower;
  if (mode !== 'ICU_NORMALIZE') invalid('mode must be NONE, LOWER, UNICODE_LOWER or ICU_NORMALIZE');

  const form = settings.get('icu_normalize_mode') ?? 'NFKC';
  const folds = settings.get('icu_case_folding') ?? true;
  if (typeof form !== 'string' || !/^NFK?[CD]$/.test(form)) return invalid('unknown icu_normalize_mode');
  if (typeof folds !== 'boolean') invalid('icu_case_folding must be true or false');
  // The reference's example of this gives what NFKD would.
  if (form === 'NFD' && folds) refuse('The normal form NFD with icu_case_folding');
  return (token) => (folds ? foldNormalized(token, form) : token.normalize(form));
}

function filterOf(json: Json): TokenFilter {
  const filter = membersOf(json, ['normalizer', 'stop_words']);
  if (filter.size !== 1) invalid('a token filter has either normalizer or stop_words');
  if (filter.has('stop_words')) {
    const words = new Set(stringsOf(filter.get('stop_words')));
    return (tokens) => tokens.filter((token) => !words.has(token));
  }
  const normalize = normalizerOf(filter.get('normalizer'));
  return (tokens) => tokens.map(normalize);
}

function filtersOf(json: Json | undefined): TokenFilter[] {
  if (json === undefined) return [(tokens) => tokens.map(asciiLower)];
  if (!Array.isArray(json)) return invalid('token_filters must be a list');
  return json.length > 0 ? json.map(filterOf) : refuse('An empty list of token_filters');
}

function splitterOf(delimiters: string[]): (text: string) => string[] {
  if (delimiters.length === 0 || !delimiters.every((delimiter) => /^\p{ASCII}{1,16}$/u.test(delimiter)))
    refuse('A list of delimiters other than ASCII strings of 1 to 16 characters');
  const longestFirst = delimiters.toSorted((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map((delimiter) => delimiter.replace(/\W/g, '\\$&')).join('|'));
  return (text) => text.split(pattern).filter((token) => token !== '');
}

function build(name: string, optionsText: string): TextAnalyzer {
  const given = readJson(optionsText);
  if (name === 'NO_OP_ANALYZER') {
    membersOf(given, []);
    return { name, delimiters: [], tokensOf: (text) => [text] };
  }
  const isLog = name === 'LOG_ANALYZER';
  if (!isLog && name !== 'PATTERN_ANALYZER') refuse(`The analyzer '${name}'`);

  // `patterns` is left out, since the reference's examples of it disagree with its rule.
  const options = membersOf(given, isLog ? ['delimiters', 'token_filters'] : ['token_filters']);
  const filters = filtersOf(options.get('token_filters'));
  const delimiters = options.has('delimiters') ? stringsOf(options.get('delimiters')) : DELIMITERS;
  const split = isLog ? splitterOf(delimiters) : (text: string): string[] => text.match(/\w{2,}/g) ?? [];
  return {
    name,
    delimiters: isLog ? delimiters : [],
    tokensOf: (text) => filters.reduce((tokens, filter) => filter(tokens), split(text)),
  };
}

const analyzers = boundedCache(100, (key: string) => build(...(JSON.parse(key) as [string, string])));

export const textAnalyzer = (name?: string | null, options?: string | null): TextAnalyzer =>
  analyzers(JSON.stringify([name ?? 'LOG_ANALYZER', options ?? '{}']));
