import firestore from '@google-cloud/firestore';
import type { grpc } from 'google-gax';
import { callOptions, grpcOptions } from './grpc.ts';

type Generated = InstanceType<typeof firestore.v1.FirestoreClient>;
type RequestOf<Method extends 'batchWrite' | 'runQuery'> = NonNullable<Parameters<Generated[Method]>[0]>;
export type Write = NonNullable<RequestOf<'batchWrite'>['writes']>[number];
export type Document = NonNullable<Write['update']>;
export type StructuredQuery = NonNullable<RequestOf<'runQuery'>['structuredQuery']>;

/** Each list has one item for each write. */
interface WriteReply {
  status: { code: number; message: string }[];
  writeResults: Pick<Document, 'updateTime'>[];
}

/** Each method makes one try. `database` is its full name. */
export interface FirestoreClient {
  /** Leaves out the documents that do not exist. */
  batchGet(database: string, documents: string[]): Promise<Document[]>;
  runQuery(database: string, query: StructuredQuery): Promise<Document[]>;
  batchWrite(database: string, writes: Write[]): Promise<WriteReply>;
  close(): void;
}

type Call = [request: object, ...ReturnType<typeof callOptions>];
type Replies = grpc.ClientReadableStream<unknown>;

interface Stub extends grpc.Client {
  batchGetDocuments(...call: Call): Replies;
  runQuery(...call: Call): Replies;
  batchWrite(...call: [...Call, (error: Error | null, reply: WriteReply) => void]): void;
}

/**
 * Calls the stub that the generated `v1` client gives. That client's own methods wrap each call in streams for retries,
 * which we do ourselves, and the `Firestore` class sets a timer before every read.
 */
export async function connect(project: string, endpoint: string | undefined): Promise<FirestoreClient> {
  const stub = (await new firestore.v1.FirestoreClient(grpcOptions(project, endpoint)).initialize()) as unknown as Stub;
  // The emulator takes `owner` for an administrator, without whom it refuses batched writes.
  const headersFor = (database: string): Record<string, string> => ({
    'google-cloud-resource-prefix': database,
    ...(endpoint && { authorization: 'Bearer owner' }),
  });
  return {
    batchGet(database, documents) {
      const options = callOptions({ database }, headersFor(database));
      return documentsIn('found', stub.batchGetDocuments({ database, documents }, ...options));
    },
    runQuery(database, structuredQuery) {
      const parent = `${database}/documents`;
      const options = callOptions({ parent }, headersFor(database));
      return documentsIn('document', stub.runQuery({ parent, structuredQuery }, ...options));
    },
    batchWrite: (database, writes) =>
      new Promise((resolve, reject) => {
        const options = callOptions({ database }, headersFor(database));
        stub.batchWrite({ database, writes }, ...options, (error, reply) => (error ? reject(error) : resolve(reply)));
      }),
    close: () => stub.close(),
  };
}

function documentsIn(field: 'found' | 'document', replies: Replies): Promise<Document[]> {
  return new Promise((resolve, reject) => {
    const documents: Document[] = [];
    replies
      .on('data', (reply: Record<string, Document | null>) => reply[field] && documents.push(reply[field]))
      .on('error', reject)
      .on('end', () => resolve(documents));
  });
}
