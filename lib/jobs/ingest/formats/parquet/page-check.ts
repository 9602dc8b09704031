// Checks the stored pages of a column, which neither the decoder nor the warehouse is sure to do. A page's checksum
// leaves out its header, so where there are checksums the headers must also agree with the pages and the footer.
import { isUtf8 } from 'node:buffer';
import { crc32 } from 'node:zlib';
import type { ColumnChunk, ColumnMetaData, PageHeader, SchemaElement } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import { MAX_DECODED_BYTES } from '../../../../compiler/ingest/spec.ts';
import { UserError } from '../../../../user-error.ts';
import { shown } from '../../reading/problems.ts';
import { tooLarge } from '../container/limits.ts';
import { damaged, rangeOf, type Footer, type Group } from './footer.ts';
import { fitsHeader } from './page-header.ts';
import { joinTexts, SMALLER_GROUPS, valuesOf, type Page } from './unpack.ts';

const WIDTHS: Partial<Record<ColumnMetaData['type'], number>> = { INT32: 4, FLOAT: 4, INT64: 8, DOUBLE: 8, INT96: 12 };

/** Writers use both names for one encoding. */
const unified = (encoding: string): string => (encoding === 'PLAIN_DICTIONARY' ? 'RLE_DICTIONARY' : encoding);

/** Takes the bytes of one column of one row group, and holds no more than a page of them. */
export class PageCheck {
  /** Where the column lies in the file. */
  readonly start: number;
  readonly end: number;
  /** A text that it searched has a NUL, or is not UTF-8. */
  hasBadText = false;
  readonly #file: string;
  readonly #place: string;
  readonly #column: ColumnMetaData;
  readonly #path: SchemaElement[];
  readonly #searchesText: boolean;
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  /** How many bytes it must hold before it can go on. */
  #needed = 1;
  /** The bytes and the values that are in no page so far. */
  #bytesLeft: number;
  #valuesLeft: number;
  #hasChecksums: boolean | undefined;
  /** The encoding of each page of data. */
  readonly #encodings: string[] = [];

  constructor(file: string, footer: Footer, { group, row, rows }: Group, chunk: ColumnChunk, searchesText = false) {
    [this.start, this.end] = rangeOf(chunk);
    this.#file = file;
    this.#column = chunk.meta_data!;
    const name = this.#column.path_in_schema.join('.');
    const number = footer.metadata.row_groups.indexOf(group) + 1;
    this.#place = `column ${shown(name)} of row group ${number}, rows ${row} to ${row + rows - 1}`;
    this.#path = footer.paths[group.columns.indexOf(chunk)]!;
    this.#searchesText = searchesText;
    this.#bytesLeft = this.end - this.start;
    this.#valuesLeft = Number(this.#column.num_values);
  }

  /** Takes the file's bytes from `offset`, in order, and ignores those of other columns. */
  add(bytes: Uint8Array, offset: number): void {
    const own = bytes.subarray(Math.max(0, this.start - offset), Math.max(0, this.end - offset));
    if (own.length === 0 || this.#valuesLeft <= 0) return;
    this.#held.push(own);
    if ((this.#heldBytes += own.length) < this.#needed) return;
    try {
      this.#readPages();
    } catch (error) {
      throw error instanceof UserError
        ? error
        : damaged(this.#file, new Error(`${this.#place}: ${(error as Error).message}`));
    }
  }

  #readPages(): void {
    const [first, second] = this.#held;
    let bytes = second ? Buffer.concat(this.#held) : Buffer.from(first!.buffer, first!.byteOffset, first!.length);
    for (let page; this.#valuesLeft > 0 && (page = this.#pageAt(bytes));) {
      this.#check(page);
      this.#bytesLeft -= this.#needed;
      bytes = bytes.subarray(this.#needed);
    }
    [this.#held, this.#heldBytes] = [this.#valuesLeft > 0 ? [bytes] : [], bytes.length];
    if (this.#valuesLeft <= 0 && this.#hasChecksums && !this.#agreesWithFooter())
      throw new Error('its pages are not those that the footer lists');
  }

  /** Undefined if more bytes must come first. Sets `#needed`, to the page's length if there is one. */
  #pageAt(bytes: Buffer): Page | undefined {
    const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
    let header: PageHeader;
    try {
      header = parquetHeader(reader);
    } catch {
      // A header does not say how long it is, so one that is only cut short looks the same as a damaged one.
      if (bytes.length >= Math.min(this.#bytesLeft, MAX_DECODED_BYTES)) throw new Error('a page has no header');
      this.#needed = Math.min(this.#bytesLeft, 2 * bytes.length + 1);
      return undefined;
    }
    const size = header.compressed_page_size;
    this.#needed = reader.offset + size;
    if (!(size >= 0 && this.#needed <= this.#bytesLeft)) throw new Error('a page is out of place');
    if (size > MAX_DECODED_BYTES) throw tooLarge(this.#file, 'a page takes', MAX_DECODED_BYTES, SMALLER_GROUPS);
    return this.#needed > bytes.length ? undefined : { header, body: bytes.subarray(reader.offset, this.#needed) };
  }

  #check(page: Page): void {
    const { type, crc, data_page_header, data_page_header_v2, dictionary_page_header } = page.header;
    if (crc !== undefined && crc >>> 0 !== crc32(page.body)) throw new Error("a page's checksum is wrong");
    this.#hasChecksums ||= crc !== undefined;
    if (type === 'DICTIONARY_PAGE' && dictionary_page_header) {
      const count = (crc !== undefined || this.#searchesText) && this.#countPlain(page);
      if (crc !== undefined && count !== dictionary_page_header.num_values)
        throw new Error('its dictionary is not as long as it says');
      return;
    }
    const data = type === 'DATA_PAGE' ? data_page_header : type === 'DATA_PAGE_V2' ? data_page_header_v2 : undefined;
    if (!data || !(data.num_values >= 0)) throw new Error('a page is of no known kind');
    if (crc !== undefined && !fitsHeader(page, this.#column.codec, this.#path))
      throw new Error('a page is not as its header says');
    this.#valuesLeft -= data.num_values;
    this.#encodings.push(unified(data.encoding));
    if (this.#searchesText && data.encoding === 'PLAIN') this.#countPlain(page);
  }

  /** How many values a plainly encoded page has. It searches them too, if they are text. */
  #countPlain(page: Page): number {
    const [{ type, codec }, { type_length, repetition_type }] = [this.#column, this.#path.at(-1)!];
    if (type !== 'BYTE_ARRAY') return page.header.uncompressed_page_size / (WIDTHS[type] ?? type_length!);
    const texts = valuesOf(this.#file, page, codec, repetition_type !== 'REQUIRED');
    const count = joinTexts(texts);
    this.hasBadText ||= this.#searchesText && (texts.includes(0) || !isUtf8(texts));
    return count;
  }

  #agreesWithFooter(): boolean {
    const { encodings, encoding_stats = [] } = this.#column;
    const listed = encoding_stats.filter(({ page_type }) => page_type !== 'DICTIONARY_PAGE');
    const pagesIn = (encoding: string): number => this.#encodings.filter((one) => one === unified(encoding)).length;
    return (
      this.#valuesLeft === 0 &&
      this.#bytesLeft === 0 &&
      this.#encodings.every((encoding) => encodings.map(unified).includes(encoding)) &&
      listed.every(({ encoding, count }) => pagesIn(encoding) === count)
    );
  }
}
