import type { CompressionCodec, Compressors, PageHeader } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { MAX_DECODED_BYTES } from '../../../../compiler/ingest/spec.ts';
import { tooLarge } from '../container/limits.ts';

export const SMALLER_GROUPS = 'write it with smaller row groups';

/** A page says how large it unpacks to, which is checked before room is made for it. */
export const boundedCodecs = (file: string): Compressors =>
  Object.fromEntries(
    Object.entries(compressors).map(([codec, unpack]) => [
      codec,
      (packed: Uint8Array, size: number) => {
        if (size > MAX_DECODED_BYTES) throw tooLarge(file, 'a page unpacks to', MAX_DECODED_BYTES, SMALLER_GROUPS);
        return unpack(packed, size);
      },
    ]),
  );

export interface Page {
  header: PageHeader;
  /** As it is stored. */
  body: Buffer;
}

/** A copy of a page's unpacked values, without the levels before them. A page of data must be of a flat column. */
export function valuesOf(file: string, { header, body }: Page, codec: CompressionCodec, isOptional: boolean): Buffer {
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
  // In version 2 the levels are not packed.
  const levels = v2 ? v2.definition_levels_byte_length + v2.repetition_levels_byte_length : 0;
  if (size === levels) return Buffer.alloc(0);
  const packing = v2?.is_compressed === false ? 'UNCOMPRESSED' : codec;
  const values = Buffer.from(decompressPage(body.subarray(levels), size - levels, packing, boundedCodecs(file)));
  if (!v1 || !isOptional) return values;
  const isBitPacked = v1.definition_level_encoding === 'BIT_PACKED';
  return values.subarray(isBitPacked ? Math.ceil(v1.num_values / 8) : 4 + values.readUInt32LE());
}

const FOUR_SPACES = 0x20202020;

/** Counts plainly encoded texts, and puts spaces over the length before each, so that all can be searched at once. */
export function joinTexts(values: Buffer): number {
  const view = new DataView(values.buffer, values.byteOffset, values.length);
  let count = 0;
  for (let at = 0; at + 4 <= values.length; count++) {
    const length = view.getUint32(at, true);
    view.setUint32(at, FOUR_SPACES);
    at += 4 + length;
  }
  return count;
}
