// GLib implements its locks with futexes, which ThreadSanitizer does not intercept. These functions interpose
// on GLib's and annotate them.
#ifdef __SANITIZE_THREAD__
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define CF_FIND_ORIGINAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

void g_mutex_lock(GMutex* lock) {
  static const auto original = CF_FIND_ORIGINAL(g_mutex_lock);
  original(lock);
  __tsan_acquire(lock);
}

void g_mutex_unlock(GMutex* lock) {
  static const auto original = CF_FIND_ORIGINAL(g_mutex_unlock);
  __tsan_release(lock);
  original(lock);
}

void g_cond_wait(GCond* condition, GMutex* lock) {
  static const auto original = CF_FIND_ORIGINAL(g_cond_wait);
  __tsan_release(lock);
  original(condition, lock);
  __tsan_acquire(lock);
}

gboolean g_cond_wait_until(GCond* condition, GMutex* lock, gint64 end_time) {
  static const auto original = CF_FIND_ORIGINAL(g_cond_wait_until);
  __tsan_release(lock);
  const gboolean is_signalled = original(condition, lock, end_time);
  __tsan_acquire(lock);
  return is_signalled;
}
#endif
