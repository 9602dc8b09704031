import { fail, refuse } from '../../../sql/error.ts';
import type { TextAnalyzer } from './text-analyzer.ts';

// The query language of SEARCH: words, "phrases" and `exact text`, joined by AND, OR and parentheses.

type Condition = (text: string, tokens: string[]) => boolean;

/** A parenthesis, exact text, a phrase, a word, or else one character that is out of place. */
const PIECE = /[()]|`(?:\\`|[^`])+`|"(?:\\"|[^"])+"|(?:\\[^\w\s]|[^\s[\]<>(){}|!'"*&?+/:=\\~^`-])+|(\S)/g;

const MAX_DEPTH = 100;

function exactText(wanted: string, { name, delimiters }: TextAnalyzer): Condition {
  if (name !== 'LOG_ANALYZER') refuse(`A search term in backticks with ${name}`);
  return (text) => {
    for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + 1)) {
      const end = start + wanted.length;
      const opens = start === 0 || delimiters.some((delimiter) => text.endsWith(delimiter, start));
      const closes = end === text.length || delimiters.some((delimiter) => text.startsWith(delimiter, end));
      if (opens && closes) return true;
    }
    return false;
  };
}

function termOf(piece: string, analyzer: TextAnalyzer): Condition {
  if (piece.startsWith('`')) return exactText(piece.slice(1, -1).replaceAll('\\`', '`'), analyzer);
  const isPhrase = piece.startsWith('"');
  const wanted = analyzer.tokensOf(
    isPhrase ? piece.slice(1, -1).replaceAll('\\"', '"') : piece.replace(/\\(.)/g, '$1'),
  );
  if (wanted.length === 0) refuse(`The search term ${piece}, which has no tokens,`);
  if (!isPhrase) return (_, tokens) => wanted.every((token) => tokens.includes(token));
  return (_, tokens) => tokens.some((_first, start) => wanted.every((token, i) => tokens[start + i] === token));
}

function parse(query: string, analyzer: TextAnalyzer): Condition {
  const pieces = Array.from(query.matchAll(PIECE), ([piece, stray]) =>
    stray ? refuse(`A search query with ${stray} that is neither escaped nor quoted`) : piece,
  );
  if (pieces.length === 0) fail('The search query has no tokens');
  const malformed = (): never => refuse(`The search query '${query}'`);
  let at = 0;
  const take = (piece: string): boolean => pieces[at] === piece && ++at > 0;

  function operand(depth: number): Condition {
    if (depth < MAX_DEPTH && take('(')) {
      const inner = anyOf(depth + 1);
      return take(')') ? inner : malformed();
    }
    const piece = pieces[at++] ?? malformed();
    return /^([()]|AND|OR|NOT|IN|NEAR)$/.test(piece) ? malformed() : termOf(piece, analyzer);
  }

  function allOf(depth: number): Condition {
    const parts = [operand(depth)];
    while (take('AND') || ![undefined, ')', 'OR'].includes(pieces[at])) parts.push(operand(depth));
    return (text, tokens) => parts.every((part) => part(text, tokens));
  }

  function anyOf(depth: number): Condition {
    const parts = [allOf(depth)];
    while (take('OR')) parts.push(allOf(depth));
    return (text, tokens) => parts.some((part) => part(text, tokens));
  }

  const condition = anyOf(0);
  return at < pieces.length ? malformed() : condition;
}

/** Tells whether one text satisfies the whole query. */
export function compileSearch(query: string, analyzer: TextAnalyzer): (text: string) => boolean {
  if (analyzer.name === 'NO_OP_ANALYZER') return (text) => text === query;
  const condition = parse(query, analyzer);
  return (text) => condition(text, analyzer.tokensOf(text));
}
