/* A Node add-on that keeps no frame pointer. It declares the little of Node-API that it uses. */
#include <stddef.h>

typedef void *napi_env, *napi_value, *napi_callback_info;
typedef napi_value napi_callback(napi_env env, napi_callback_info info);

int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count, napi_value *arguments,
		     napi_value *receiver, void **data);
int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
		       const napi_value *arguments, napi_value *result);
int napi_create_function(napi_env env, const char *name, size_t length, napi_callback *callback,
			 void *data, napi_value *result);
int napi_set_named_property(napi_env env, napi_value object, const char *name, napi_value value);
napi_value napi_register_module_v1(napi_env env, napi_value exports);

/* Uses the register for something else, as optimised C does. */
#ifdef __x86_64__
#define SPOIL_FRAME_POINTER() __asm__ volatile("mov $1, %%ebp" ::: "rbp")
#else
#define SPOIL_FRAME_POINTER() __asm__ volatile("mov x29, 1" ::: "x29")
#endif

static napi_value addon_call_back(napi_env env, napi_callback_info info)
{
	napi_value function, receiver, result = NULL;

	napi_get_cb_info(env, info, &(size_t){ 1 }, &function, &receiver, NULL);
	SPOIL_FRAME_POINTER();
	napi_call_function(env, receiver, function, 0, NULL, &result);
	return result;
}

static napi_value addon_crash(napi_env env, napi_callback_info info)
{
	SPOIL_FRAME_POINTER();
	__builtin_trap();
}

static void export(napi_env env, napi_value exports, const char *name, napi_callback *callback)
{
	napi_value function;

	napi_create_function(env, NULL, 0, callback, NULL, &function);
	napi_set_named_property(env, exports, name, function);
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
	export(env, exports, "callBack", addon_call_back);
	export(env, exports, "crash", addon_crash);
	return exports;
}
