version: v2
clean: true
plugins:
  - local: node_modules/.bin/protoc-gen-es
    out: gen
    opt: [target=dts, json_types=true, import_extension=js]
