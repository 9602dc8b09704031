import { MAX_CHUNK_BYTES, MAX_ROW_BYTES } from '../../../compiler/ingest/spec.ts';
import { UserError } from '../../../user-error.ts';
import { RecordReader, type Syntax } from './record-reader.ts';
import type { Finding } from './report-rows.ts';
import type { Bytes } from './text-stream.ts';

/** A place between two records of a file's UTF-8 text. `line` and `row` are those of what follows. */
export interface Cursor {
  offset: number;
  line: number;
  row: number;
}

/** Which of a chunk's rows are not data. */
export interface RowMarks {
  /** The first of the rows that `skip_rows.last` leaves out. */
  lastFrom?: number;
  /** Rows that fail the file if they would load. */
  suspects?: Partial<Record<Finding['kind'], number[]>>;
  advice?: string;
  /**
   * The table has just one suspected total, so `max_bad_rows` can excuse it. With several, others may have been missed.
   */
  isExcusable?: true;
}

/** A record, with its place in the table. */
export interface PlacedRecord {
  record: Buffer;
  row: number;
  line: number;
}

export interface Cut {
  from: Cursor;
  to: Cursor;
  /** Empty unless the split was asked to keep the text. */
  blocks: Uint8Array[];
  lastRow: Buffer;
  /** The first few of its rows that `notices` picked. */
  noticed?: PlacedRecord[];
  marks?: RowMarks;
  /** Set once the table has been surveyed: the last row that was found not to be data, or 0. */
  lastFound?: number;
}

/** Is shown each row in turn, as the bytes [start, end). */
export type Notices = (bytes: Buffer, start: number, end: number) => boolean;

interface SplitOptions {
  file: string;
  syntax: Syntax;
  chunkRows: number;
  keepsText: boolean;
  notices?: Notices;
}

const MAX_NOTICED = 100;

/** Small blocks are gathered, so that a long record is not scanned again for each. */
const WINDOW_BYTES = 256 * 1024;

/** Cuts the text that follows `start` between records. The cuts depend on the text alone, not on how it arrives. */
export async function* split(text: Bytes, start: Cursor, options: SplitOptions): AsyncIterable<Cut> {
  const cutter = new Cutter(start, options);
  for await (const block of text) yield* cutter.add(block);
  yield* cutter.end();
}

class Cutter {
  readonly #options: SplitOptions;
  /** Its first `#length` bytes are the text from `#at` on. */
  #window = Buffer.alloc(0);
  #length = 0;
  #unscanned = 0;
  #at: Cursor;
  /** Where the present chunk began, and its text so far. */
  #from: Cursor;
  #held: Uint8Array[] = [];
  #lastRow = Buffer.alloc(0);
  #noticed: PlacedRecord[] = [];

  constructor(start: Cursor, options: SplitOptions) {
    this.#options = options;
    this.#at = this.#from = start;
  }

  add(block: Uint8Array): Cut[] {
    const length = this.#length + block.length;
    if (length > this.#window.length) this.#window = Buffer.concat([this.#window], 2 * length);
    this.#window.set(block, this.#length);
    this.#length = length;
    this.#unscanned += block.length;
    return this.#unscanned < WINDOW_BYTES ? [] : this.#scan(false);
  }

  end(): Cut[] {
    return [...this.#scan(true), ...this.#cut()];
  }

  #scan(whole: boolean): Cut[] {
    const { file, syntax, keepsText } = this.#options;
    const bytes = this.#window.subarray(0, this.#length);
    const reader = new RecordReader(bytes, syntax, { whole, line: this.#at.line });
    const cuts: Cut[] = [];
    for (let isFull = true; isFull;) {
      const start = reader.next;
      isFull = this.#fillChunk(reader);
      if (keepsText) this.#held.push(Buffer.from(bytes.subarray(start, reader.next)));
      if (isFull) cuts.push(...this.#cut());
    }
    this.#length = bytes.copy(this.#window, 0, reader.next);
    this.#unscanned = 0;
    if (this.#length > MAX_ROW_BYTES + 1) throw tooLong(file, this.#at.line);
    return cuts;
  }

  /** Reads on until the chunk is full, or else to the last whole record. */
  #fillChunk(reader: RecordReader): boolean {
    const { file, chunkRows, notices } = this.#options;
    const windowOffset = this.#at.offset - reader.next;
    const [endRow, endByte] = [this.#from.row + chunkRows, this.#from.offset + MAX_CHUNK_BYTES - windowOffset];
    let { row } = this.#at;
    let lastStart = -1;
    let lastEnd = -1;
    while (row < endRow && reader.next < endByte && reader.skip()) {
      if (reader.end - reader.start > MAX_ROW_BYTES) throw tooLong(file, reader.line);
      if (reader.isBlank) continue;
      lastStart = reader.start;
      lastEnd = reader.end;
      if (notices?.(reader.bytes, lastStart, lastEnd) && this.#noticed.length < MAX_NOTICED)
        this.#noticed.push({ record: Buffer.from(reader.bytes.subarray(lastStart, lastEnd)), row, line: reader.line });
      row++;
    }
    if (lastStart >= 0) this.#lastRow = Buffer.from(reader.bytes.subarray(lastStart, lastEnd));
    this.#at = { offset: windowOffset + reader.next, line: reader.nextLine, row };
    return row >= endRow || reader.next >= endByte;
  }

  /** Ends the present chunk. Gives none if it holds only blank rows. */
  #cut(): Cut[] {
    const cut = { from: this.#from, to: this.#at, blocks: this.#held, lastRow: this.#lastRow, noticed: this.#noticed };
    [this.#from, this.#held, this.#noticed] = [this.#at, [], []];
    return cut.to.row > cut.from.row ? [cut] : [];
  }
}

function tooLong(file: string, line: number): UserError {
  const limit = `${MAX_ROW_BYTES / 1024 / 1024} MiB`;
  return new UserError(`the row that starts here is longer than ${limit}; look for a quote that is never closed`, {
    file,
    line,
  });
}
