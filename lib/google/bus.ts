import { coalesce } from '../coalesce.ts';
import type { Bus, Delivery, Message, Topic } from '../ports/bus.ts';
import type { Clients } from './clients.ts';
import { type Deployment, topicName } from './deployment.ts';
import { needing } from './grants.ts';
import { withRetries } from './retries.ts';

const MESSAGES_PER_REQUEST = 500;

/** Pub/Sub. Messages published to one topic in one turn of the event loop share a request. */
export function openGoogleBus(deployment: Deployment, clients: Pick<Clients, 'publisher'>): Bus {
  const publishers = new Map<Topic, (message: Message) => Promise<string>>();

  async function send(topic: Topic, messages: Message[]): Promise<string[]> {
    const client = await clients.publisher();
    const name = `projects/${deployment.project}/topics/${topicName(deployment, topic)}`;
    const encoded = messages.map(({ data, attributes }) => ({ data: Buffer.from(data), attributes }));
    return needing(
      'pubsub.publisher',
      name,
      withRetries(() => client.publish(name, encoded)),
    );
  }

  return {
    publish(topic, message) {
      const publish = publishers.get(topic) ?? coalesce((all: Message[]) => send(topic, all), MESSAGES_PER_REQUEST);
      publishers.set(topic, publish);
      return publish(message);
    },
  };
}

interface PushedMessage {
  messageId?: string;
  publishTime?: string;
  /** Base64. */
  data?: string;
  attributes?: Record<string, string> | null;
}

/**
 * The Pub/Sub message in what a function was called with, if there is one. That is a CloudEvent, or a push request's
 * own body when the message has no data, since the framework then leaves it unconverted.
 */
export function deliveryOf(event: unknown): Delivery | undefined {
  const body = event as { data?: { message?: PushedMessage }; message?: PushedMessage } | null | undefined;
  const { messageId, publishTime, data, attributes } = body?.data?.message ?? body?.message ?? {};
  const publishedAt = Date.parse(publishTime ?? '');
  if (!messageId || Number.isNaN(publishedAt)) return undefined;
  return {
    id: messageId,
    publishedAt,
    data: Buffer.from(data ?? '', 'base64').toString(),
    attributes: attributes ?? {},
  };
}
