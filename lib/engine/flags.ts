import type { JobRecord } from './rules/job-record.ts';
import { attemptOfReceipt, flagName, jobKey, receiptOf } from './rules/keys.ts';
import type { JobRef } from './rules/records.ts';
import { read, type ReadPorts, type StorePorts } from './store.ts';

export interface Flag {
  generation: string;
  /** Undefined when another tool wrote it. */
  attempt: number | undefined;
}

export async function readFlag(ports: ReadPorts, ref: JobRef): Promise<Flag | undefined> {
  const object = await ports.objects.flags.read(flagName(ref));
  return object && { generation: object.generation, attempt: attemptOfReceipt(object.body) };
}

/** Writes the record's receipt over the given generation, `'0'` for none. */
export async function raiseFlag(ports: StorePorts, record: JobRecord, ifGeneration: string): Promise<boolean> {
  const options = { ifGeneration, contentType: 'application/json' };
  return (await ports.objects.flags.write(flagName(record), receiptOf(record), options)) !== undefined;
}

/** Makes the flag say what the record says. The flag is read first, so a caller that stalls cannot undo a later one. */
export async function syncFlag(ports: StorePorts, ref: JobRef): Promise<void> {
  for (;;) {
    const flag = await readFlag(ports, ref);
    const record = (await read<JobRecord>(ports, jobKey(ref)))?.value;
    if (!record) return;
    if (record.result) {
      if (flag?.attempt === record.result.attempt) return;
      if (await raiseFlag(ports, record, flag?.generation ?? '0')) return;
    } else {
      if (!flag || (flag.attempt === undefined && record.outbox?.lower === undefined)) return;
      if (await ports.objects.flags.delete(flagName(ref), flag.generation)) return;
    }
  }
}
