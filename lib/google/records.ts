import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { coalesce } from '../coalesce.ts';
import type { Entry, Records } from '../ports/records.ts';
import { ServiceError } from '../service-error.ts';
import { UserError } from '../user-error.ts';
import type { Clients } from './clients.ts';
import { type Deployment, RECORDS_COLLECTION } from './deployment.ts';
import {
  type Document,
  entryOf,
  fieldsOf,
  preconditionOf,
  queryOf,
  type Write,
  versionOf,
} from './record-documents.ts';
import { GRPC, REQUEST_TIMEOUT_MS, withRetries, writeWithRetries } from './retries.ts';

const READS_PER_REQUEST = 300;
const WRITES_PER_REQUEST = 100;
const DOCUMENT_BYTES = 1_040_000;
const REQUEST_BYTES = 3_000_000;
const REQUESTS_AT_ONCE = 16;
const PRECONDITION_FAILED: number[] = [GRPC.notFound, GRPC.alreadyExists, GRPC.failedPrecondition];

type WriteOutcome = { version: string } | { code: number; message: string };

/** Firestore. The reads of one turn of the event loop share a request, and so do its writes. */
export function openGoogleRecords(deployment: Deployment, clients: Pick<Clients, 'firestore'>): Records {
  const database = `projects/${deployment.project}/databases/${deployment.database}`;
  const collection = `${database}/documents/${RECORDS_COLLECTION}`;
  const rpcs = openRpcs(deployment, database, clients);
  const read = coalesce(rpcs.read, READS_PER_REQUEST);
  const write = coalesce(rpcs.write, WRITES_PER_REQUEST);

  async function apply(change: Write): Promise<string | undefined> {
    const outcome = await write(change);
    if ('version' in outcome) return outcome.version;
    if (PRECONDITION_FAILED.includes(outcome.code)) return undefined;
    throw new ServiceError(outcome.message, outcome.code);
  }

  return {
    get: (keys) =>
      Promise.all(
        keys.map(async (key) => {
          const document = isDocumentId(key) ? await read(`${collection}/${key}`) : undefined;
          return document && entryOf(document);
        }),
      ),

    async put(key, value, indexes, expected) {
      const name = `${collection}/${key}`;
      const token = randomUUID();
      const update = { name, fields: fieldsOf(value, indexes, token) };
      // Firestore would refuse the whole request, and with it other callers' writes.
      if (!isDocumentId(key) || bytesOf({ update }) > DOCUMENT_BYTES) {
        throw new UserError(`The record ${key} is past Firestore's limits: 1,500 bytes for its key, and 1 MB in all.`);
      }
      return writeWithRetries(
        () => apply({ update, currentDocument: preconditionOf(expected) }),
        async () => {
          const document = await read(name);
          return document?.fields?.token?.stringValue === token ? versionOf(document.updateTime) : undefined;
        },
      );
    },

    async delete(entries) {
      const remove = ({ key, version }: Pick<Entry, 'key' | 'version'>): Promise<unknown> =>
        withRetries(() => apply({ delete: `${collection}/${key}`, currentDocument: preconditionOf(version) }));
      await Promise.all(entries.map(remove));
    },

    async list(query) {
      const structuredQuery = queryOf(collection, query);
      return structuredQuery ? (await rpcs.query(structuredQuery)).map(entryOf) : [];
    },
  };
}

function openRpcs({ endpoints }: Deployment, database: string, clients: Pick<Clients, 'firestore'>) {
  const limit = pLimit(REQUESTS_AT_ONCE);
  // The emulator takes `owner` for an administrator, without whom it refuses batched writes.
  const headers = {
    'google-cloud-resource-prefix': database,
    ...(endpoints.firestore && { authorization: 'Bearer owner' }),
  };
  const options = { retry: null, timeout: REQUEST_TIMEOUT_MS, otherArgs: { headers } };

  async function documentsOf(field: 'found' | 'document', call: () => NodeJS.EventEmitter): Promise<Document[]> {
    const collect = (): Promise<Document[]> =>
      new Promise((resolve, reject) => {
        const documents: Document[] = [];
        call()
          .on('data', (reply: Record<string, Document | null>) => reply[field] && documents.push(reply[field]))
          .on('error', reject)
          .on('end', () => resolve(documents));
      });
    return withRetries(() => limit(collect));
  }

  /** Not atomic: each write has its own precondition and outcome. */
  async function write(writes: Write[]): Promise<WriteOutcome[]> {
    const fit = countThatFit(writes);
    if (fit < writes.length) return [...(await write(writes.slice(0, fit))), ...(await write(writes.slice(fit)))];
    const client = await clients.firestore();
    const [{ status, writeResults }] = await limit(() => client.batchWrite({ database, writes }, options));
    return writes.map((_, index) => {
      const { code, message } = status?.[index] ?? {};
      return code ? { code, message: message ?? '' } : { version: versionOf(writeResults?.[index]?.updateTime) };
    });
  }

  return {
    write,
    read: async (names: string[]): Promise<(Document | undefined)[]> => {
      const client = await clients.firestore();
      const request = { database, documents: [...new Set(names)] };
      const found = await documentsOf('found', () => client.batchGetDocuments(request, options));
      const byName = new Map(found.map((document) => [document.name, document]));
      return names.map((name) => byName.get(name));
    },
    query: async (structuredQuery: NonNullable<ReturnType<typeof queryOf>>): Promise<Document[]> => {
      const client = await clients.firestore();
      const request = { parent: `${database}/documents`, structuredQuery };
      return documentsOf('document', () => client.runQuery(request, options));
    },
  };
}

/** A request may name a document only once, and its size has a limit. */
function countThatFit(writes: Write[]): number {
  const names = new Set<unknown>();
  let bytes = 0;
  for (const [index, change] of writes.entries()) {
    bytes += bytesOf(change);
    if (names.add(change.delete ?? change.update?.name).size === index || bytes > REQUEST_BYTES) return index;
  }
  return writes.length;
}

function bytesOf({ update }: Write): number {
  return Buffer.byteLength(update?.fields?.value?.stringValue ?? '');
}

function isDocumentId(key: string): boolean {
  return Buffer.byteLength(key) <= 1500 && !/\/|^\.{0,2}$|^__.*__$/.test(key);
}
