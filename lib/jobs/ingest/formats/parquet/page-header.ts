import type { CompressionCodec, SchemaElement } from 'hyparquet';
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { MAX_DECODED_BYTES } from '../../../../compiler/ingest/spec.ts';
import type { Page } from './unpack.ts';

/**
 * Whether a page of data bears out what its header says. A decoder takes the header's word for where the values begin
 * and how many are NULL. `path` leads to the page's column.
 */
export function fitsHeader({ header, body }: Page, codec: CompressionCodec, path: SchemaElement[]): boolean {
  const v2 = header.data_page_header_v2;
  const isUnpacked = codec === 'UNCOMPRESSED' || v2?.is_compressed === false;
  if (isUnpacked && header.uncompressed_page_size !== body.length) return false;
  if (!v2) return true;
  const deepest = path.filter(({ repetition_type }) => repetition_type !== 'REQUIRED').length;
  const lists = path.filter(({ repetition_type }) => repetition_type === 'REPEATED').length;
  const { num_values: count, repetition_levels_byte_length: middle, definition_levels_byte_length: length } = v2;
  const rows = countLevel(body.subarray(0, middle), count, lists, 0);
  const present = countLevel(body.subarray(middle, middle + length), count, deepest, deepest);
  // Writers differ on whether an empty list or struct counts as a NULL.
  const isFlat = path.length === 1 && lists === 0;
  return rows === v2.num_rows && present !== undefined && (!isFlat || present === count - v2.num_nulls);
}

/** How many of `count` levels are the `wanted` one. Undefined unless they take up just these bytes. */
function countLevel(bytes: Buffer, count: number, greatest: number, wanted: number): number | undefined {
  if (greatest === 0) return bytes.length === 0 ? count : undefined;
  const width = 32 - Math.clz32(greatest);
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
  let left = count;
  while (left > 0 && reader.offset < bytes.length) {
    // A run repeats one level, or else packs groups of eight.
    const run = readVarInt(reader);
    reader.offset += run & 1 ? (run >>> 1) * width : Math.ceil(width / 8);
    left -= (run >>> 1) * (run & 1 ? 8 : 1);
  }
  if (left > 0 || reader.offset !== bytes.length || count > MAX_DECODED_BYTES) return undefined;
  const levels = new Uint8Array(count);
  readRleBitPackedHybrid({ ...reader, offset: 0 }, width, levels, bytes.length);
  return levels.reduce((sum, level) => sum + Number(level === wanted), 0);
}
