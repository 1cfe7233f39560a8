// The types that the console's JSDoc names. They come from the protos, so it cannot drift from them.

import type { DescMessage, MessageJsonType } from "@bufbuild/protobuf";
import type * as Generated from "./gen/index.js";

type Exports = typeof Generated;
type Json<Schema> = Schema extends DescMessage ? MessageJsonType<Schema> : never;
type MessageName<Key = keyof Exports> = Key extends `${infer Name}Schema` ? Name : never;
type ServiceName = Extract<keyof Exports, `${string}Service`>;
type MethodsOf<Service extends ServiceName> = Exports[Service]["method"];
type Described<M> = M extends `${infer Service extends ServiceName}/${infer Name}`
  ? MethodsOf<Service>[Uncapitalize<Name> & keyof MethodsOf<Service>]
  : never;

declare global {
  /** A message in its JSON form, such as `Api<"Spend">`. */
  type Api<Name extends MessageName> = Json<Exports[`${Name}Schema` & keyof Exports]>;
  type Method = {
    [S in ServiceName]: `${S}/${Capitalize<keyof MethodsOf<S> & string>}`;
  }[ServiceName];
  type RequestOf<M> = Described<M> extends { input: infer Schema } ? Json<Schema> : never;
  type ResponseOf<M> = Described<M> extends { output: infer Schema } ? Json<Schema> : never;
  type Visit = import("../assets/app/routes.js").Visit;
}
