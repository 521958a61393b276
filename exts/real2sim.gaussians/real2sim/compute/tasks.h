// The loop in which each worker takes tasks until none is left.

// Filled by Library.run.
struct Job {
    i64 kernel;
    const void* arguments;
    i64 tasks;
    i64 next_task;
};

// Without the width attribute, clang splits 512-bit vectors in two on most Intel processors.
#define KERNEL static __attribute__((noinline, min_vector_width(512)))

// Denormals cost x86 a hundred cycles each, and decaying sums reach them. Other processors do not mind.
struct FlushDenormals {
#if defined(__x86_64__)
    u32 saved = __builtin_ia32_stmxcsr();
    FlushDenormals() { __builtin_ia32_ldmxcsr(saved | 0x8040); }
    ~FlushDenormals() { __builtin_ia32_ldmxcsr(saved); }
#endif
};

// For each turn of a loop that waits for another thread.
INLINE void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

template <class Arguments, void (*kernel)(const Arguments&, int, int)>
static void run_tasks(Job& job, int worker) {
    [[maybe_unused]] FlushDenormals scope;
    for (i64 task; (task = __atomic_fetch_add(&job.next_task, 1, __ATOMIC_RELAXED)) < job.tasks;)
        kernel(*static_cast<const Arguments*>(job.arguments), int(task), worker);
}
