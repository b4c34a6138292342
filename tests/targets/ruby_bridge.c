/* An extension for any Ruby: bridge { } yields from a native function of its own. */
typedef unsigned long value_t;

value_t rb_yield(value_t value);
void rb_define_global_function(const char *name, value_t (*function)(value_t), int count);

static volatile int calls;

__attribute__((noinline)) static value_t cross_bridge(value_t self)
{
	value_t result = rb_yield(self);

	calls++;
	return result;
}

static value_t call(value_t self)
{
	return cross_bridge(self);
}

void Init_bridge(void)
{
	rb_define_global_function("bridge", call, 0);
}
