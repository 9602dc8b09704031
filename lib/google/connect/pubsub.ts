// Pub/Sub's one RPC that we call. The `PubSub` class holds messages back to batch them, and the generated `v1` client
// spends a tenth of a cold start on describing every message of the API.
import { protos } from '@google-cloud/pubsub';
import gax from 'google-gax';
import { callOptions, grpcOptions } from './grpc.ts';

const { PublishRequest, PublishResponse } = protos.google.pubsub.v1;

export interface Publisher {
  /** Makes one try, and resolves to the messages' ids. `topic` is its full name. */
  publish(topic: string, messages: { data: Buffer; attributes: Record<string, string> }[]): Promise<string[]>;
  close(): void;
}

export async function connect(project: string, endpoint: string | undefined): Promise<Publisher> {
  const service = { servicePath: 'pubsub.googleapis.com', port: 443, scopes: 'https://www.googleapis.com/auth/pubsub' };
  const options = { ...service, ...grpcOptions(project, endpoint) };
  const stub = await new gax.GrpcClient(options).createStub(gax.ClientStub, options);
  return {
    publish: (topic, messages) =>
      new Promise((resolve, reject) => {
        stub.makeUnaryRequest(
          '/google.pubsub.v1.Publisher/Publish',
          (request) => Buffer.from(PublishRequest.encode(request).finish()),
          (bytes) => PublishResponse.decode(bytes),
          { topic, messages },
          ...callOptions({ topic }),
          (error, reply) => (error ? reject(error) : resolve(reply?.messageIds ?? [])),
        );
      }),
    close: () => stub.close(),
  };
}
