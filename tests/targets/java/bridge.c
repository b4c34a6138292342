/* The native methods of Bridge.java. They keep no frame pointer, as is usual for C. */
#include <jni.h>
#include <stddef.h>

#define NOINLINE __attribute__((noinline))

static volatile long sink;

NOINLINE static void spin_in_c(int rounds)
{
	for (int i = 0; i < rounds; i++)
		sink += i;
}

JNIEXPORT void JNICALL Java_Bridge_spin(JNIEnv *env, jclass bridge, jint rounds)
{
	spin_in_c(rounds);
	sink++;
}

JNIEXPORT void JNICALL Java_Bridge_callBack(JNIEnv *env, jclass bridge, jobject task)
{
	jclass type = (*env)->GetObjectClass(env, task);

	(*env)->CallVoidMethod(env, task, (*env)->GetMethodID(env, type, "run", "()V"));
	sink++;
}

JNIEXPORT void JNICALL Java_Bridge_store(JNIEnv *env, jclass bridge, jlong address)
{
	*(volatile long *)address = 1; // faults
}
