import { v1 } from '@google-cloud/pubsub';
import { grpcOptions } from './grpc.ts';

/** The generated `v1` client sends each RPC at once, whereas the `PubSub` class holds messages back to batch them. */
export function connect(project: string, endpoint: string | undefined): v1.PublisherClient {
  return new v1.PublisherClient(grpcOptions(project, endpoint));
}
