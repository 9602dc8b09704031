import { createHash } from 'node:crypto';
import { fail } from '../../../sql/error.ts';
import { latin1Of } from '../../../sql/values/datum.ts';
import { fingerprint } from '../values/fingerprint.ts';
import { computed, native, type FunctionTable } from './definition.ts';

const BASE32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';

/** Cuts a sequence of `from`-bit numbers into `to`-bit ones. The last may be short, and is given as its bits. */
const regroup = (numbers: Iterable<number>, from: number, to: number): string[] =>
  Array.from(numbers, (n) => n.toString(2).padStart(from, '0'))
    .join('')
    .match(new RegExp(`.{1,${to}}`, 'g')) ?? [];

export function toBase32(bytes: Uint8Array): string {
  const text = regroup(bytes, 8, 5)
    .map((bits) => BASE32[parseInt(bits.padEnd(5, '0'), 2)])
    .join('');
  return text.padEnd(Math.ceil(text.length / 8) * 8, '=');
}

export function fromBase32(text: string): Uint8Array {
  if (!/^[a-z2-7]*=*$/i.test(text)) fail('Failed to decode invalid base32 string');
  const groups = regroup(
    Array.from(text.replace(/=/g, '').toUpperCase(), (letter) => BASE32.indexOf(letter)),
    5,
    8,
  );
  return Uint8Array.from(
    groups.filter((bits) => bits.length === 8),
    (bits) => parseInt(bits, 2),
  );
}

export function fromBase64(given: string): Uint8Array {
  const text = given.replace(/\s/g, '');
  const isValid =
    /^[A-Za-z\d+/]*={0,2}$/.test(text) && (text.includes('=') ? text.length % 4 === 0 : text.length % 4 !== 1);
  return isValid ? Buffer.from(text, 'base64') : fail('Failed to decode invalid base64 string');
}

export const fromHex = (text: string): Uint8Array =>
  /^[\da-f]*$/i.test(text)
    ? Buffer.from(text.length % 2 ? `0${text}` : text, 'hex')
    : fail('Failed to decode invalid hexadecimal string');

/** Each byte of a character that is cut short gets a replacement of its own. */
function decodeLeniently(bytes: Uint8Array): string {
  const text = latin1Of(bytes);
  return text.replace(
    /[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3}|[\x80-\xff]/g,
    (part) => Buffer.from(part, 'latin1').toString(),
  );
}

export const ENCODING: FunctionTable = {
  FARM_FINGERPRINT: computed((value: string | Uint8Array) => fingerprint(Buffer.from(value))),
  FROM_BASE32: computed(fromBase32),
  FROM_BASE64: computed(fromBase64),
  FROM_HEX: computed(fromHex),
  GENERATE_UUID: native('uuid()::VARCHAR'),
  MD5: native('from_hex(md5($1))'),
  SAFE_CONVERT_BYTES_TO_STRING: computed(decodeLeniently),
  SHA1: native('from_hex(sha1($1))'),
  SHA256: native('from_hex(sha256($1))'),
  SHA512: computed((value: string | Uint8Array) => createHash('sha512').update(value).digest()),
  TO_BASE32: computed(toBase32),
  TO_BASE64: native('to_base64($1)'),
  TO_HEX: native('lower(hex($1))'),
};
