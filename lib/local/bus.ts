import { randomUUID } from 'node:crypto';
import type { Bus, Delivery, Topic } from '../ports/bus.ts';

/** How often a message is delivered to a handler that keeps throwing. */
const MAX_DELIVERIES = 3;
/** A handler that takes longer shows that its kind of work is too heavy to do more of at once. */
const QUICK_MS = 2000;

export interface LocalBusOptions {
  /** How many messages of one topic are handled at once. Default 16. */
  concurrency?: number | ((topic: Topic) => number);
  /** How many more may be, while messages wait and handlers are quick. Each quick one lets another start. */
  extra?: number;
}

export interface LocalBus extends Bus {
  /** Resolves when nothing is queued or being handled. Rejects then, once, if a message was given up on. */
  idle(): Promise<void>;
  /** Drops queued and future messages. Handlers that are running finish, and `idle` waits for them. */
  stop(): void;
}

interface TopicQueue {
  topic: Topic;
  messages: { delivery: Delivery; deliveries: number }[];
  /** The first of `messages` that has not been taken. */
  head: number;
  /** How many more handlers may start. It is negative while extra ones are at work. */
  free: number;
}

/** A queue in this process. What it holds is lost with the process. */
export function createLocalBus(
  handle: (topic: Topic, delivery: Delivery) => Promise<void>,
  { concurrency = 16, extra = 0 }: LocalBusOptions = {},
): LocalBus {
  const queues = new Map<Topic, TopicQueue>();
  const onIdle: (() => void)[] = [];
  let failures: unknown[] = [];
  let workers = 0;
  let stopped = false;

  function queueOf(topic: Topic): TopicQueue {
    let queue = queues.get(topic);
    if (!queue) {
      queue = {
        topic,
        messages: [],
        head: 0,
        free: typeof concurrency === 'number' ? concurrency : concurrency(topic),
      };
      queues.set(topic, queue);
    }
    return queue;
  }

  async function work(queue: TopicQueue): Promise<void> {
    queue.free--;
    workers++;
    for (;;) {
      // Handlers that never wait for I/O would otherwise keep timers and Ctrl-C from being heard.
      await new Promise(setImmediate);
      const next = stopped ? undefined : take(queue);
      if (!next) break;
      const started = performance.now();
      try {
        await handle(queue.topic, next.delivery);
      } catch (error) {
        if (++next.deliveries < MAX_DELIVERIES) queue.messages.push(next);
        else failures.push(error);
      }
      const isQuick = performance.now() - started < QUICK_MS;
      if (!isQuick && queue.free < 0) break;
      if (isQuick && queue.free > -extra && queue.messages.length - queue.head > 1) void work(queue);
    }
    queue.free++;
    if (--workers === 0) for (const resolve of onIdle.splice(0)) resolve();
  }

  return {
    async publish(topic, { data, attributes }) {
      const delivery = { id: randomUUID(), publishedAt: Date.now(), data, attributes: { ...attributes } };
      if (stopped) return delivery.id;
      const queue = queueOf(topic);
      queue.messages.push({ delivery, deliveries: 0 });
      if (queue.free > 0) void work(queue);
      return delivery.id;
    },
    async idle() {
      while (workers > 0) await new Promise<void>((resolve) => onIdle.push(resolve));
      if (failures.length === 0) return;
      const [first] = failures;
      failures = [];
      throw first;
    },
    stop() {
      stopped = true;
    },
  };
}

/** The next message. `Array.shift` would copy a long queue each time, so the queue is cut only when half is taken. */
function take(queue: TopicQueue): TopicQueue['messages'][number] | undefined {
  const next = queue.messages[queue.head];
  if (next && ++queue.head * 2 >= queue.messages.length) {
    queue.messages = queue.messages.slice(queue.head);
    queue.head = 0;
  }
  return next;
}
