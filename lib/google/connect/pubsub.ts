import { v1 } from '@google-cloud/pubsub';
import type { Deployment } from '../deployment.ts';
import { grpcOptions } from './grpc.ts';

/** The `v1` client is the RPCs themselves. The layer above it batches by a timer. */
export function connect({ project, endpoints }: Deployment): v1.PublisherClient {
  return new v1.PublisherClient(grpcOptions(project, endpoints.pubsub));
}
