// Pub/Sub's one RPC that we call. Loading and setting up its client would take a fifth of a cold start.
import gax from 'google-gax';
import { callOptions, grpcOptions } from './grpc.ts';

/** The fields that we use of `google.pubsub.v1`, by their numbers in that API. */
const { root } = gax.protobuf.parse(`
  syntax = "proto3";
  message PubsubMessage { bytes data = 1; map<string, string> attributes = 2; }
  message PublishRequest { string topic = 1; repeated PubsubMessage messages = 2; }
  message PublishResponse { repeated string message_ids = 1; }
`);
const [PublishRequest, PublishResponse] = [root.lookupType('PublishRequest'), root.lookupType('PublishResponse')];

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
          (bytes) => PublishResponse.toObject(PublishResponse.decode(bytes)) as { messageIds?: string[] },
          { topic, messages },
          ...callOptions({ topic }),
          (error, reply) => (error ? reject(error) : resolve(reply?.messageIds ?? [])),
        );
      }),
    close: () => stub.close(),
  };
}
