/* A plugin in C, with a query and a mutation that writes in the server's transaction.
 *
 *     cc -shared -fPIC -I ../include bell.c -o libbell.so
 */
#include "toolrack.h"

#define TEXT(literal) ((toolrack_bytes){literal, sizeof(literal) - 1})
#define JSON(...) TEXT(#__VA_ARGS__)

/* The tools, in the order of the manifest. */
enum { ECHO, RING };

static toolrack_task *run(toolrack_request request, const toolrack_reply *reply) {
    if (request.operation == TOOLRACK_CHECK_TOOL) {
        reply->succeed(reply, TEXT(""), NULL); /* The schemas say it all. */
        return NULL;
    }
    if (request.index == ECHO) {
        reply->succeed(reply, request.input, NULL);
        return NULL;
    }
    /* The statement answers with its count of rows. That is the tool's value, so it gets our reply. */
    toolrack_request insert = {
        .operation = TOOLRACK_EXECUTE,
        .index = TOOLRACK_TRANSACTION,
        .input = TEXT("INSERT INTO rings VALUES (1)"),
    };
    return request.handle->start(request.handle, insert, reply);
}

static toolrack_task *plugin_start(toolrack_handle *self, toolrack_request request, const toolrack_reply *reply) {
    toolrack_task *task = run(request, reply);
    if (request.handle) request.handle->release(request.handle);
    return task;
}

/* Both handles are static, so there is nothing to free. */
static void keep(toolrack_handle *self) {}

static toolrack_handle plugin = {plugin_start, keep};

static toolrack_task *library_start(toolrack_handle *self, toolrack_request request, const toolrack_reply *reply) {
    toolrack_bytes plugins = JSON([{"name": "bell", "description": "A bell, written in C."}]);
    toolrack_bytes manifest = JSON({
        "services": {"BellService": "Rings a bell."},
        "tools": [{
            "service": "BellService", "name": "echo", "description": "Returns its arguments.", "kind": "query",
            "input": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
            "output": {"title": "Echo", "type": "object", "properties": {"text": {"type": "string"}}}
        }, {
            "service": "BellService", "name": "ring", "description": "Records one ring.", "kind": "mutation",
            "uses_database": true,
            "input": {"type": "object", "properties": {}},
            "output": {"type": "integer"}
        }],
        "schemas": [{
            "name": "bell",
            "migrations": [{
                "sqlite": "CREATE TABLE rings (strokes INTEGER)",
                "postgres": "CREATE TABLE rings (strokes BIGINT)"
            }]
        }]
    });
    if (request.operation == TOOLRACK_LIST_PLUGINS) reply->succeed(reply, plugins, NULL);
    if (request.operation == TOOLRACK_BUILD) reply->succeed(reply, manifest, &plugin);
    return NULL;
}

static toolrack_handle library = {library_start, keep};

uint32_t toolrack_interface_version(void) { return TOOLRACK_INTERFACE_VERSION; }

toolrack_handle *toolrack_open(toolrack_handle *log) {
    log->release(log);
    return &library;
}
