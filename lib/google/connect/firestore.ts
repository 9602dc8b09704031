import firestore from '@google-cloud/firestore';
import { grpcOptions } from './grpc.ts';

export type FirestoreClient = Pick<
  InstanceType<typeof firestore.v1.FirestoreClient>,
  'batchGetDocuments' | 'batchWrite' | 'runQuery' | 'initialize' | 'close'
>;

/** The generated `v1` client sends each RPC at once, whereas the `Firestore` class sets a timer before every read. */
export function connect(project: string, endpoint: string | undefined): FirestoreClient {
  return new firestore.v1.FirestoreClient(grpcOptions(project, endpoint));
}
