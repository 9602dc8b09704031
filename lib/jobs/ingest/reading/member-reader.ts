import { BadRow } from '../values/bad-row.ts';
import { isPlainDecimal } from '../values/plain.ts';

const [TAB, SPACE, QUOTE, COMMA, MINUS, POINT, ZERO, COLON] = [9, 32, 34, 44, 45, 46, 48, 58];
const [OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN, CLOSE] = [91, 92, 93, 123, 125];
const [TRUE, FALSE, NULL] = [Buffer.from('true'), Buffer.from('false'), Buffer.from('null')];

/** With more remembered keys than this, searching them costs more than parsing a key. */
const REMEMBERED_NAMES = 64;

interface Name {
  key: string;
  /** The key's bytes, quotes and all. */
  written: Uint8Array;
}

export interface Member extends Name {
  /** `text` has no escape and `literal` is a plain number or a boolean, so their bytes are what they say. */
  kind: 'text' | 'literal' | 'null' | 'parsed';
  /** The value's bytes: of `text`, inside its quotes. */
  start: number;
  end: number;
  parsed: unknown;
}

export const isText = ({ kind, parsed }: Member): boolean =>
  kind === 'text' || (kind === 'parsed' && typeof parsed === 'string');

/**
 * Finds the members of the object on a line of JSON, so that a plain value need never be a string, and a number keeps
 * the digits that a double would lose. Any other value is left to `JSON.parse`.
 */
export class MemberReader {
  readonly members: Member[] = [];
  /** Counts the changes of keys from one line to the next. */
  version = 0;
  readonly #bytes: Buffer;
  readonly #names: Name[] = [];
  #start = 0;
  #end = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Throws BadRow unless bytes [start, end) are one object. */
  read(start: number, end: number): void {
    const bytes = this.#bytes;
    this.#start = start;
    this.#end = end;
    let at = this.#past(OPEN, start);
    let count = 0;
    while (bytes[at] !== CLOSE) {
      if (count > 0) at = this.#past(COMMA, at);
      const member = this.#memberAt(count++, at);
      at = this.#pastSpaces(this.#readValue(member, this.#past(COLON, at + member.written.length)));
    }
    if (this.#past(CLOSE, at) !== end) this.#refuse();
    if (count === this.members.length) return;
    this.members.length = count;
    this.version++;
  }

  /** The value's bytes as text. */
  source({ start, end }: Member): string {
    return this.#bytes.toString('utf8', start, end);
  }

  /** Most lines have the same keys as the line before, so that line's member is tried first. */
  #memberAt(index: number, at: number): Member {
    const known = this.members[index];
    if (known && this.#holds(known.written, at)) return known;
    const { key, written } = this.#names.find((name) => this.#holds(name.written, at)) ?? this.#readName(at);
    this.version++;
    return (this.members[index] = { key, written, kind: 'null', start: 0, end: 0, parsed: undefined });
  }

  #readName(at: number): Name {
    if (this.#bytes[at] !== QUOTE) this.#refuse();
    const end = this.#stringEnd(at);
    const name = { key: this.#parse(at, end) as string, written: this.#bytes.subarray(at, end) };
    if (this.#names.length < REMEMBERED_NAMES) this.#names.push(name);
    return name;
  }

  /** Returns where it ends. */
  #readValue(member: Member, start: number): number {
    const bytes = this.#bytes;
    if (bytes[start] === QUOTE) {
      let at = start + 1;
      while (bytes[at]! >= SPACE && bytes[at] !== QUOTE && bytes[at] !== BACKSLASH) at++;
      if (bytes[at] === QUOTE) return place(member, 'text', start + 1, at) + 1;
    }
    const end = this.#valueEnd(start);
    const first = bytes[start] === MINUS ? start + 1 : start;
    const hasSpareZero = bytes[first] === ZERO && first + 1 < end && bytes[first + 1] !== POINT;
    if (!hasSpareZero && isPlainDecimal(bytes, start, end, Infinity)) return place(member, 'literal', start, end);
    if (this.#holds(NULL, start)) return place(member, 'null', start, start + NULL.length);
    if (this.#holds(TRUE, start)) return place(member, 'literal', start, start + TRUE.length);
    if (this.#holds(FALSE, start)) return place(member, 'literal', start, start + FALSE.length);
    member.parsed = this.#parse(start, end);
    return place(member, 'parsed', start, end);
  }

  #valueEnd(start: number): number {
    const bytes = this.#bytes;
    let at = start;
    for (let depth = 0; at < this.#end;) {
      const byte = bytes[at]!;
      if (depth === 0 && (byte === COMMA || byte === CLOSE || byte <= SPACE)) break;
      if (byte === OPEN || byte === OPEN_LIST) depth++;
      else if (byte === CLOSE || byte === CLOSE_LIST) depth--;
      at = byte === QUOTE ? this.#stringEnd(at) : at + 1;
    }
    return at;
  }

  #stringEnd(start: number): number {
    const bytes = this.#bytes;
    let at = start + 1;
    while (at < this.#end && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
    return at < this.#end ? at + 1 : this.#refuse();
  }

  #holds(word: Uint8Array, at: number): boolean {
    for (let index = 0; index < word.length; index++) if (this.#bytes[at + index] !== word[index]) return false;
    return true;
  }

  /** Skips `byte`, which must come next, and the spaces around it. */
  #past(byte: number, from: number): number {
    const at = this.#pastSpaces(from);
    return this.#bytes[at] === byte ? this.#pastSpaces(at + 1) : this.#refuse();
  }

  #pastSpaces(from: number): number {
    let at = from;
    while (at < this.#end && (this.#bytes[at] === SPACE || this.#bytes[at] === TAB)) at++;
    return at;
  }

  #parse(start: number, end: number): unknown {
    try {
      return JSON.parse(this.#bytes.toString('utf8', start, end));
    } catch {
      return this.#refuse();
    }
  }

  #refuse(): never {
    const value = this.#bytes.toString('utf8', this.#start, this.#end);
    throw new BadRow('is not a JSON object; JSON Lines has one whole object on each line', { value });
  }
}

function place(member: Member, kind: Member['kind'], start: number, end: number): number {
  member.kind = kind;
  member.start = start;
  member.end = end;
  return end;
}
