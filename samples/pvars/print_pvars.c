/* Prints MPI_T performance variables in tracecvt's plain form, after each of three steps.
 *
 *     mpicc print_pvars.c -o print_pvars
 *     mpirun -n 2 ./print_pvars NAME...
 *     tracecvt pvars.*.txt pvars.parquet
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pvar {
    char name[256];
    MPI_Datatype type;
    MPI_T_pvar_handle handle;
    int count;
};

/* Finds a variable and starts it. One that belongs to a communicator gets MPI_COMM_WORLD. */
static int open_pvar(MPI_T_pvar_session session, const char *name, struct pvar *v) {
    int total, verbosity, class, binding, readonly, continuous, atomic;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_T_enum enumeration;
    MPI_T_pvar_get_num(&total);
    for (int i = 0; i < total; i++) {
        int name_len = sizeof v->name, help_len = 0;
        if (MPI_T_pvar_get_info(i, v->name, &name_len, &verbosity, &class, &v->type, &enumeration,
                                NULL, &help_len, &binding, &readonly, &continuous, &atomic) ||
            strcmp(v->name, name))
            continue;
        if (v->type == MPI_CHAR ||
            (binding != MPI_T_BIND_NO_OBJECT && binding != MPI_T_BIND_MPI_COMM))
            return 0;
        return !MPI_T_pvar_handle_alloc(session, i, &world, &v->handle, &v->count) &&
               (continuous || !MPI_T_pvar_start(session, v->handle));
    }
    return 0;
}

static void print_pvar(FILE *out, double seconds, int rank, MPI_T_pvar_session session,
                       const struct pvar *v) {
    void *values = calloc(v->count, sizeof(unsigned long long));
    int count = values && !MPI_T_pvar_read(session, v->handle, values) ? v->count : 0;
    for (int i = 0; i < count; i++) {
        fprintf(out, "%.9f %d %s", seconds, rank, v->name);
        if (count > 1) fprintf(out, "[%d]", i);
        if (v->type == MPI_DOUBLE) fprintf(out, " %.16e\n", ((double *)values)[i]);
        else if (v->type == MPI_INT) fprintf(out, " %d\n", ((int *)values)[i]);
        else if (v->type == MPI_UNSIGNED) fprintf(out, " %u\n", ((unsigned *)values)[i]);
        else if (v->type == MPI_UNSIGNED_LONG) fprintf(out, " %lu\n", ((unsigned long *)values)[i]);
        else fprintf(out, " %llu\n", ((unsigned long long *)values)[i]);
    }
    free(values);
}

int main(int argc, char **argv) {
    int provided, rank;
    MPI_T_pvar_session session;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* A file per rank: on a shared stdout, the launcher may tear lines. */
    char path[32];
    snprintf(path, sizeof path, "pvars.%d.txt", rank);
    FILE *out = fopen(path, "w");
    if (!out) {
        perror(path);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    fputs("# time rank name value\n", out);

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    struct pvar pvars[argc];
    for (int i = 1; i < argc; i++)
        if (!open_pvar(session, argv[i], &pvars[i])) {
            fprintf(stderr, "cannot read a variable named %s\n", argv[i]);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }

    for (int step = 0; step < 3; step++) {
        /* The application's work goes here. */
        char message[100] = {0};
        MPI_Bcast(message, sizeof message, MPI_CHAR, 0, MPI_COMM_WORLD);
        for (int i = 1; i < argc; i++)
            print_pvar(out, MPI_Wtime() - start, rank, session, &pvars[i]);
    }

    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    MPI_Finalize();
    return fclose(out) != 0;
}
