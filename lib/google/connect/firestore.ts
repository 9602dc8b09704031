import firestore from '@google-cloud/firestore';
import type { Deployment } from '../deployment.ts';
import { grpcOptions } from './grpc.ts';

export type FirestoreClient = Pick<
  InstanceType<typeof firestore.v1.FirestoreClient>,
  'batchGetDocuments' | 'batchWrite' | 'runQuery' | 'initialize' | 'close'
>;

/** The `v1` client is the RPCs themselves. The layer above it sets a timer before every read. */
export function connect({ project, endpoints }: Deployment): FirestoreClient {
  return new firestore.v1.FirestoreClient(grpcOptions(project, endpoints.firestore));
}
