export interface Token {
  kind: 'word' | 'number' | 'quoted' | 'string' | 'parameter' | 'system' | 'symbol';
  text: string;
  /** A symbol, or a word in capitals. Empty for all that can't be a keyword, such as a word after a dot. */
  key: string;
  start: number;
  end: number;
}

/** Tokens [from, to). */
export interface Span {
  from: number;
  to: number;
}

// An unclosed comment, string or name is one token, so that any text can be scanned.
const BLANK = /\s+|(?:--|#)[^\r\n]*|\/\*[^]*?(?:\*\/|$)/y;
const STRING =
  /(?:rb?|br?)?(?:'''(?:[^'\\]+|\\[^]|'(?!''))*(?:''')?|"""(?:[^"\\]+|\\[^]|"(?!""))*(?:""")?|'(?:[^'\\\n]+|\\[^])*'?|"(?:[^"\\\n]+|\\[^])*"?)/iy;
const QUOTED_OR_PARAMETER = /@{0,2}`(?:[^`\\\n]+|\\.)*`?|@@?\w+/y;

/** Where a match at `start` ends, or `start`. */
function endOf(pattern: RegExp, sql: string, start: number): number {
  pattern.lastIndex = start;
  return pattern.test(sql) ? pattern.lastIndex : start;
}

/** As `\w`. Words are most of any SQL, and a loop finds them in less time than a pattern. */
function isWordCode(code: number): boolean {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || code === 95 || (code >= 48 && code <= 57);
}

function tokenOf(kind: Token['kind'], sql: string, start: number, end: number): Token {
  const text = sql.slice(start, end);
  return { kind, text, key: kind === 'symbol' ? text : '', start, end };
}

function tokenAt(sql: string, start: number): Token {
  let end = start;
  while (end < sql.length && isWordCode(sql.charCodeAt(end))) end++;
  // Perhaps after a prefix such as `r`.
  const next = sql.charAt(end);
  if ((next === "'" || next === '"') && endOf(STRING, sql, start) > start)
    return tokenOf('string', sql, start, STRING.lastIndex);
  if (end > start) return tokenOf(sql.charCodeAt(start) <= 57 ? 'number' : 'word', sql, start, end);
  if ((next === '`' || next === '@') && endOf(QUOTED_OR_PARAMETER, sql, start) > start) {
    const kind = next === '`' ? 'quoted' : sql[start + 1] === '@' ? 'system' : 'parameter';
    return tokenOf(kind, sql, start, QUOTED_OR_PARAMETER.lastIndex);
  }
  return tokenOf('symbol', sql, start, start + (next === '|' && sql[start + 1] === '>' ? 2 : 1));
}

/** Everything but comments and white space. A number's dot and exponent sign are symbols of their own. */
export function scan(sql: string): Token[] {
  const tokens: Token[] = [];
  let afterDot = false;
  for (let at = 0; at < sql.length;) {
    const code = sql.charCodeAt(at);
    const blankUntil = code === 32 || code === 10 ? at + 1 : isWordCode(code) ? at : endOf(BLANK, sql, at);
    if (blankUntil > at) {
      at = blankUntil;
      continue;
    }
    const token = tokenAt(sql, at);
    at = token.end;
    if (token.kind === 'word' && !afterDot) token.key = token.text.toUpperCase();
    // The dot of `1. FROM` ends a number.
    afterDot = token.key === '.' && !(tokens.at(-1)?.kind === 'number' && /\s/.test(sql.charAt(at)));
    tokens.push(token);
  }
  return tokens;
}

/** The index of the bracket that closes the one at `open`, or of the statement's end. */
export function closerOf(tokens: Token[], open: number): number {
  let depth = 0;
  for (let at = open; at < tokens.length; at++) {
    const { key } = tokens[at]!;
    if (key === '(' || key === '[') depth++;
    else if (key === ';' || ((key === ')' || key === ']') && --depth === 0)) return at;
  }
  return tokens.length;
}

/** The index of the first of `keys` in [from, to) outside brackets and CASE expressions, or `to`. */
export function findKey(tokens: Token[], from: number, to: number, keys: readonly string[]): number {
  let cases = 0;
  for (let at = from; at < to; at++) {
    const { key } = tokens[at]!;
    if (cases === 0 && keys.includes(key)) return at;
    if (key === '(' || key === '[') at = closerOf(tokens, at);
    else if (key === 'CASE') cases++;
    else if (key === 'END' && cases > 0) cases--;
  }
  return to;
}

/** The pieces of a span between its `separators`, outside brackets. */
export function piecesOf(tokens: Token[], { from, to }: Span, separators: readonly string[]): Span[] {
  const pieces: Span[] = [];
  for (let start = from; start < to; start = pieces.at(-1)!.to + 1)
    pieces.push({ from: start, to: findKey(tokens, start, to, separators) });
  return pieces;
}

/** The index after the `>` that closes the `<` of a type such as `STRUCT<a INT64, b INT64>`. */
export function afterType(tokens: Token[], at: number): number {
  for (let depth = 0; at < tokens.length; at++) {
    const { key } = tokens[at]!;
    if (key === '<') depth++;
    else if (key === ';' || (key === '>' && --depth === 0)) break;
  }
  return at + 1;
}

/** What stands between a string's quotes, with its escapes as written. */
export function contentsOf({ text }: Token): string {
  return text.replace(/^[a-z]*('''|"""|'|")([^]*)\1$/i, '$2');
}

/** From 1. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}

export function wordSet(words: string): ReadonlySet<string> {
  return new Set(words.split(/\s+/));
}
