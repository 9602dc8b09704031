import { RESERVED } from '../paths.ts';
import { fail, refuse } from '../error.ts';
import type { Query } from '../../local/duckdb/tree.ts';
import { tokenize, type Token } from './tokens.ts';

const AFTER_QUERY = new Set(['UNION', 'INTERSECT', 'EXCEPT', 'ORDER', 'LIMIT', ')', '|>']);
const MAX_DEPTH = 200;

/** A place in the tokens of a script. */
export class Cursor {
  readonly source: string;
  /** Expressions hold queries and queries hold expressions; this closes the circle. */
  readonly query: () => Query;
  /** How many `?` parameters have been read. */
  positionals = 0;
  private readonly tokens: Token[];
  private at = 0;
  private depth = 0;

  constructor(source: string, parseQuery: (cursor: Cursor) => Query) {
    this.source = source;
    this.tokens = tokenize(source);
    this.query = () => this.nested(() => parseQuery(this));
  }

  get line(): number {
    return this.peek().line;
  }

  peek(ahead = 0): Token {
    return this.tokens[this.at + ahead] ?? this.tokens.at(-1)!;
  }

  next(): Token {
    if (this.peek().kind === 'end') this.unexpected();
    return this.tokens[this.at++]!;
  }

  is(...keys: string[]): boolean {
    for (let i = 0; i < keys.length; i++) if (this.peek(i).key !== keys[i]) return false;
    return true;
  }

  take(...keys: string[]): boolean {
    if (!this.is(...keys)) return false;
    this.at += keys.length;
    return true;
  }

  takeAny<const Key extends string>(...keys: Key[]): Key | undefined {
    const first = this.peek().key;
    return first ? keys.find((key) => key.startsWith(first) && this.take(...key.split(' '))) : undefined;
  }

  expect(...keys: string[]): void {
    for (const key of keys) if (!this.take(key)) this.unexpected(/\w/.test(key) ? `keyword ${key}` : `"${key}"`);
  }

  expectAny<const Key extends string>(...keys: Key[]): Key {
    return this.takeAny(...keys) ?? this.unexpected(keys.join(' or '));
  }

  /** Refuses a construct by name if it starts here. */
  refuseAny(...keys: string[]): void {
    const { line } = this;
    const found = this.takeAny(...keys);
    if (found) refuse(found, line);
  }

  unexpected(expected?: string): never {
    const { kind, key, start, end, line } = this.peek();
    const text = this.source.slice(start, Math.min(end, start + 40));
    const found = kind === 'end' ? 'end of script' : RESERVED.has(key) ? `keyword ${key}` : `"${text}"`;
    fail(`Syntax error: ${expected ? `Expected ${expected} but got` : 'Unexpected'} ${found}`, line);
  }

  isName(ahead = 0): boolean {
    const { kind, key } = this.peek(ahead);
    return kind === 'quoted' || (kind === 'word' && !RESERVED.has(key));
  }

  name(): string {
    return this.isName() ? this.next().text : this.unexpected('a name');
  }

  /** After a dot even a reserved word is a name. */
  word(): string {
    return this.peek().kind === 'word' ? this.next().text : this.name();
  }

  alias(): string | undefined {
    return this.take('AS') || this.isName() ? this.name() : undefined;
  }

  /** The name of a table or routine, whose unquoted parts may hold hyphens and digits and end in a star. */
  path(): string[] {
    if (!this.isName()) this.unexpected('a name');
    let text = '';
    for (let end = this.peek().start; ;) {
      const token = this.peek();
      const isPart = token.kind === 'word' || token.kind === 'quoted' || token.kind === 'number';
      const joins = token.start === end && (isPart || ['-', '*', ':'].includes(token.key));
      if (!joins && token.key !== '.' && !(isPart && text.endsWith('.'))) return text.split('.');
      text += token.text;
      end = this.next().end;
    }
  }

  list<T>(item: () => T): T[] {
    const items = [item()];
    while (this.take(',')) items.push(item());
    return items;
  }

  parenthesized<T>(content: () => T): T {
    this.expect('(');
    const result = content();
    this.expect(')');
    return result;
  }

  /** A list in parentheses, which may be empty. */
  group<T>(item: () => T): T[] {
    return this.parenthesized(() => (this.is(')') ? [] : this.list(item)));
  }

  names(): string[] {
    return this.parenthesized(() => this.list(() => this.name()));
  }

  closeAngle(): void {
    if (this.is('>>')) this.peek().key = '>';
    else this.expect('>');
  }

  /** Tells `((SELECT 1) UNION ALL ...)` from `((SELECT 1) + 1)`. */
  startsQuery(ahead = 0): boolean {
    let opened = 0;
    while (this.peek(ahead + opened).key === '(') opened++;
    let i = ahead + opened;
    const { key } = this.peek(i);
    if (key !== 'SELECT' && key !== 'FROM' && (key !== 'WITH' || this.peek(i + 1).key === '(')) return false;
    for (let depth = opened; opened > 0 && this.peek(i).kind !== 'end'; i++) {
      if (this.peek(i).key === '(') depth++;
      else if (this.peek(i).key === ')' && --depth < opened) {
        if (!AFTER_QUERY.has(this.peek(i + 1).key)) return false;
        opened--;
      }
    }
    return true;
  }

  withText<T>(parse: () => T): [T, string] {
    const { start } = this.peek();
    return [parse(), this.source.slice(start, this.peek(-1).end)];
  }

  nested<T>(parse: () => T): T {
    if (++this.depth > MAX_DEPTH) refuse(`Nesting more than ${MAX_DEPTH} deep`, this.line);
    const result = parse();
    this.depth--;
    return result;
  }
}
