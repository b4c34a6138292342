/* The JVM's internal names of classes and methods, as people write them. */
#pragma once

#include "base/cursor.h"

/*
 * "com/shop/Basket" becomes "com.shop.Basket". The addresses and serial numbers in the names of
 * generated classes are dropped, so that two runs compare. The caller frees the result.
 */
char *java_class_name(const char *internal_name);

/* "com.shop.Basket.price", in UTF-8. The caller frees it. */
char *java_method_name(const char *internal_class_name, const char *method);

/* The characters of a String, of one or two bytes each, as UTF-8. The caller frees the result. */
char *java_text(struct cursor characters, size_t character_bytes);
