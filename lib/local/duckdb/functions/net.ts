import { createRequire } from 'node:module';
import type * as Tldts from 'tldts';
import { fail } from '../../../sql/error.ts';
import { bufferOf } from '../../../sql/values/datum.ts';
import { computed, type FunctionTable } from './definition.ts';

const OCTET = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const IPV4 = new RegExp(`^${OCTET}(\\.${OCTET}){3}$`);

/** The URL parser knows IPv6, and gives an address in its shortest form. */
const shortIpv6 = (text: string): string | undefined =>
  /^[\da-f:.]+$/i.test(text) && URL.canParse(`http://[${text}]`)
    ? new URL(`http://[${text}]`).hostname.slice(1, -1)
    : undefined;

function parseAddress(text: string): Uint8Array | null {
  if (IPV4.test(text)) return Uint8Array.from(text.split('.'), Number);
  const [head, tail = []] =
    shortIpv6(text)
      ?.split('::')
      .map((half) => (half ? half.split(':') : [])) ?? [];
  if (!head) return null;
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill('0'), ...tail];
  return Buffer.from(groups.map((group) => group.padStart(4, '0')).join(''), 'hex');
}

function formatAddress(bytes: Uint8Array): string {
  if (bytes.length === 4) return bytes.join('.');
  if (bytes.length !== 16) fail('An IP address must have 4 or 16 bytes');
  const hex = bufferOf(bytes).toString('hex');
  const embedding = /^0{20}(ffff|0000(?!0000))/.exec(hex);
  return embedding
    ? `::${embedding[1] === 'ffff' ? 'ffff:' : ''}${bytes.subarray(12).join('.')}`
    : shortIpv6(hex.match(/.{4}/g)!.join(':'))!;
}

function mask(size: number, bits: bigint): Uint8Array {
  if ((size !== 4 && size !== 16) || bits < 0n || bits > size * 8)
    fail('An IP address must have 4 or 16 bytes, and a prefix must fit in it');
  return Uint8Array.from({ length: size }, (_, i) => 0xff00 >> Math.min(8, Math.max(0, Number(bits) - i * 8)));
}

function ipv4FromInteger(n: bigint): Uint8Array {
  if (n < -0x8000_0000n || n > 0xffff_ffffn) fail(`NET.IPV4_FROM_INT64() encountered an invalid integer IP: ${n}`);
  return Buffer.from(BigInt.asUintN(32, n).toString(16).padStart(8, '0'), 'hex');
}

const host = (url: string): string | null =>
  /^(?:(?:[a-z][a-z\d+.-]*:)?\/\/)?(?:[^/?#]*@)?(\[[^\]/?#]*\]|[^:/\\?#]*)/i.exec(url.trim())![1] || null;

/** The list is large, and few queries need it. */
let tldts: typeof Tldts | undefined;

/** The public suffix of the URL's host, with so many labels before it, spelt as in the URL. */
function suffixWith(url: string, extraLabels: number): string | null {
  const [, name, lastDots] = /^\.*(.*?)(\.*)$/s.exec(host(url) ?? '')!;
  const labels = name!.split('.');
  if (labels.includes('') || lastDots!.length > 1) return null;

  tldts ??= createRequire(import.meta.url)('tldts') as typeof Tldts;
  const lowered = name!.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const { publicSuffix, isIcann } = tldts.parse(lowered, { extractHostname: false, validateHostname: false });
  const count = isIcann ? publicSuffix!.split('.').length + extraLabels : Infinity;
  return count <= labels.length ? labels.slice(-count).join('.') + lastDots! : null;
}

export const NET: FunctionTable = {
  'NET.HOST': computed(host),
  'NET.IP_FROM_STRING': computed((text: string) => parseAddress(text) ?? fail(`Invalid IP address: ${text}`)),
  'NET.IP_NET_MASK': computed((size: bigint, bits: bigint) => mask(Number(size), bits)),
  'NET.IP_TO_STRING': computed(formatAddress),
  'NET.IP_TRUNC': computed((bytes: Uint8Array, bits: bigint) =>
    mask(bytes.length, bits).map((byte, i) => byte & bytes[i]!),
  ),
  'NET.IPV4_FROM_INT64': computed(ipv4FromInteger),
  'NET.IPV4_TO_INT64': computed((bytes: Uint8Array) =>
    bytes.length === 4 ? BigInt(bufferOf(bytes).readUInt32BE()) : fail('An IPv4 address must have 4 bytes'),
  ),
  'NET.PUBLIC_SUFFIX': computed((url: string) => suffixWith(url, 0)),
  'NET.REG_DOMAIN': computed((url: string) => suffixWith(url, 1)),
  'NET.SAFE_IP_FROM_STRING': computed(parseAddress),
};
