import { fail } from '../error.ts';

export interface Token {
  kind: 'word' | 'quoted' | 'number' | 'string' | 'bytes' | 'parameter' | 'symbol' | 'end';
  /** A name without its backticks, or a literal with its escapes decoded (bytes as one character each). */
  text: string;
  /** What the grammar matches: a word in upper case, a symbol, or nothing. */
  key: string;
  line: number;
  start: number;
  end: number;
}

const BLANK = /(?:\s+|(?:--|#)[^\r\n]*|\/\*[^]*?\*\/)+/y;
const QUOTE = /(rb|br|r|b)?('''|"""|'|"|`)/iy;
const PLAIN: [Token['kind'], RegExp][] = [
  ['word', /[a-z_]\w*/iy],
  ['number', /0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/iy],
  ['parameter', /@@?[a-z_]\w*/iy],
  ['symbol', /<=|>=|<>|!=|<<|>>|\|\||\|>|=>|->|\/(?!\*)|[-+*=<>()[\]{},.;:&|^~?@]/y],
];
const ESCAPE = /\\(?:([0-3][0-7]{2})|[xX]([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([^]))/g;
const CONTROLS: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

function matchAt(pattern: RegExp, source: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(source);
}

function unescape(body: string, isBytes: boolean, line: number): string {
  return body.replace(ESCAPE, (all, octal?: string, hex?: string, short?: string, long?: string, other?: string) => {
    if (other) return CONTROLS[other] ?? ('\\?"\'`'.includes(other) ? other : illegal(all));
    const code = octal ? parseInt(octal, 8) : parseInt((hex ?? short ?? long)!, 16);
    if ((isBytes && (short ?? long)) || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) illegal(all);
    return String.fromCodePoint(code);
  });

  function illegal(sequence: string): never {
    fail(`Syntax error: Illegal escape sequence: ${sequence}`, line);
  }
}

function readQuoted(source: string, opening: RegExpExecArray, line: number): Token {
  const [{ length }, prefix = '', quote = ''] = opening;
  const start = opening.index;
  let at = start + length;
  while (!source.startsWith(quote, at)) {
    if (at >= source.length || (quote.length === 1 && source[at] === '\n')) {
      fail(`Syntax error: Unclosed ${quote === '`' ? 'identifier' : 'string'} literal`, line);
    }
    at += source[at] === '\\' ? 2 : 1;
  }
  const isBytes = /b/i.test(prefix);
  let text = source.slice(start + length, at).replace(/\r\n?/g, '\n');
  if (isBytes) text = Buffer.from(text).toString('latin1');
  if (!/r/i.test(prefix)) text = unescape(text, isBytes, line);
  if (quote === '`' && !text) fail('Syntax error: Invalid empty identifier', line);
  const kind = quote === '`' ? 'quoted' : isBytes ? 'bytes' : 'string';
  return { kind, text, key: '', line, start, end: at + quote.length };
}

function readToken(source: string, start: number, line: number): Token {
  const opening = matchAt(QUOTE, source, start);
  if (opening && !(opening[1] && opening[2] === '`')) return readQuoted(source, opening, line);
  for (const [kind, pattern] of PLAIN) {
    const text = matchAt(pattern, source, start)?.[0];
    if (text === undefined) continue;
    const key = kind === 'word' ? text.toUpperCase() : kind === 'symbol' ? text : '';
    return { kind, text, key, line, start, end: start + text.length };
  }
  if (source.startsWith('/*', start)) fail('Syntax error: Unclosed comment', line);
  const character = String.fromCodePoint(source.codePointAt(start)!);
  return fail(`Syntax error: Illegal input character "${character}"; a name that holds it needs backticks`, line);
}

export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  const breaks = /\r\n?|\n/g;
  let nextBreak = breaks.exec(source);
  let line = 1;
  for (let at = 0; ;) {
    at += matchAt(BLANK, source, at)?.[0].length ?? 0;
    if (at >= source.length) return [...tokens, { kind: 'end', text: '', key: '', line, start: at, end: at }];
    for (; nextBreak && nextBreak.index < at; nextBreak = breaks.exec(source)) line++;
    const token = readToken(source, at, line);
    tokens.push(token);
    at = token.end;
  }
}
