import { fieldsOf, malformed } from '../../engine/rules/messages.ts';
import type { Message } from '../../ports/bus.ts';

export function chunkMessage(key: string): Message {
  return { data: JSON.stringify({ chunk: key }), attributes: {} };
}

export function parseChunkMessage({ data }: Message): { kind: 'chunk'; key: string } | ReturnType<typeof malformed> {
  const { chunk } = fieldsOf(data);
  const isKey = typeof chunk === 'string' && /^chunk(\|[^/|]{1,400}){4}$/.test(chunk);
  return isKey ? { kind: 'chunk', key: chunk } : malformed(data, 'none: only the job function publishes to this topic');
}
