/* A plugin whose tools give the number BUILD: `number` at once, and `late_number` once there is a file `go`. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "toolrack.h"

#define TEXT(literal) ((toolrack_bytes){literal, sizeof(literal) - 1})
#define JSON(...) TEXT(#__VA_ARGS__)

static void *wake_at_go(void *argument) {
    toolrack_waker *waker = argument;
    while (access("go", F_OK) != 0) usleep(5000);
    waker->wake(waker);
    waker->release(waker);
    return NULL;
}

static void poll_task(toolrack_task *self, const toolrack_reply *reply) {
    pthread_t thread;
    if (access("go", F_OK) == 0) {
        reply->succeed(reply, TEXT(BUILD), NULL);
    } else if (pthread_create(&thread, NULL, wake_at_go, reply->waker(reply)) == 0) {
        pthread_detach(thread);
        close(creat("waiting", 0600));
    }
}

static void keep_task(toolrack_task *self) {}
static void keep(toolrack_handle *self) {}
static toolrack_task task = {poll_task, keep_task};

static toolrack_task *plugin_start(toolrack_handle *self, toolrack_request request, const toolrack_reply *reply) {
    if (request.handle) request.handle->release(request.handle);
    if (request.operation == TOOLRACK_CALL_TOOL && request.index == 1) {
        poll_task(&task, reply);
        return &task;
    }
    reply->succeed(reply, TEXT(BUILD), NULL);
    return NULL;
}

static toolrack_handle plugin = {plugin_start, keep};

static toolrack_task *library_start(toolrack_handle *self, toolrack_request request, const toolrack_reply *reply) {
    toolrack_bytes plugins = JSON([{"name": "build", "description": "Tells which build this is."}]);
    toolrack_bytes manifest = JSON({"tools": [{
        "service": "BuildService", "name": "number", "description": "Now.", "kind": "query",
        "input": {"type": "object", "properties": {}}, "output": {"type": "integer"}
    }, {
        "service": "BuildService", "name": "late_number", "description": "Later.", "kind": "query",
        "input": {"type": "object", "properties": {}}, "output": {"type": "integer"}
    }]});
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
