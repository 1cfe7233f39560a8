import type {
  DescMethodServerStreaming,
  DescMethodUnary,
  DescService,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import type { CallOptions, Channel } from "./channel.js";
import * as proto from "./gen/index.js";

type Proto = typeof proto;

/** Every public RPC, with generated messages: `AgentService.BlockAgent` is `agent.blockAgent`. */
export type Api = {
  [Name in keyof Proto as Name extends `${infer Short}Service`
    ? Uncapitalize<Short>
    : never]: Proto[Name] extends DescService ? Methods<Proto[Name]["method"]> : never;
};

type Methods<Descriptors> = { [Name in keyof Descriptors]: Method<Descriptors[Name]> };

type Method<Descriptor> =
  Descriptor extends DescMethodUnary<infer I, infer O>
    ? (request: MessageInitShape<I>, options?: CallOptions) => Promise<MessageShape<O>>
    : Descriptor extends DescMethodServerStreaming<infer I, infer O>
      ? (request: MessageInitShape<I>, options?: CallOptions) => AsyncGenerator<MessageShape<O>>
      : never;

const SERVICES = (Object.values(proto) as { kind?: unknown }[]).filter(
  (value): value is DescService => value.kind === "service",
);

export function bindApi(channel: Channel): Api {
  const services = SERVICES.map((service) => {
    const methods = service.methods.map((method) => [
      method.localName,
      (request: never, options?: CallOptions) =>
        method.methodKind === "unary"
          ? channel.unary(method as DescMethodUnary, request, options)
          : channel.stream(method as DescMethodServerStreaming, request, options),
    ]);
    const name = service.name.replace(/Service$/, "").replace(/^./, (first) => first.toLowerCase());
    return [name, Object.fromEntries(methods)];
  });
  return Object.fromEntries(services);
}

/** The fields of a request that a caller writes. */
export type Fields<Message> = Partial<Omit<Message, "$typeName" | "$unknown">>;

/** Yields what `items` picks from each page of a `List` method, fetching pages as they are needed. */
export async function* paginate<
  Request extends { pageToken?: string },
  Page extends { nextPageToken: string },
  Item,
>(
  list: (request: Request, options?: CallOptions) => Promise<Page>,
  items: (page: Page) => Item[],
  request?: NoInfer<Request>,
  options?: CallOptions,
): AsyncGenerator<Item> {
  let pageToken = request?.pageToken;
  do {
    const page = await list({ ...request, pageToken } as Request, options);
    yield* items(page);
    pageToken = page.nextPageToken;
  } while (pageToken);
}
