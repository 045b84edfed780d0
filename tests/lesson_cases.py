"""What students might hand in: examples/lesson/solution.c with some of its text replaced."""

import re

from harness import ROOT

LESSON = ROOT / "examples/lesson"
TASK, SOLUTION = ((LESSON / name).read_text() for name in ("task.c", "solution.c"))


def edited(*pairs, source=SOLUTION):
    for old, new in pairs:
        assert old in source, old
        source = source.replace(old, new, 1)
    return source


def between(first, last):
    """The solution's text from the start of `first` to the end of the line with `last`."""
    return re.search(rf"(?s){re.escape(first)}.*?{re.escape(last)}[^\n]*", SOLUTION)[0]


STEP = "static void step("
BULK = "launch_bulk(box, u, next, bulk);"
PACK = "launch_pack(box, u, send_device, halo);"
UNPACK = "launch_unpack(box, receive_device, next, halo);"
COPY_OUT = between("CUDA(cudaMemcpyAsync(send_host", ";")
COPY_IN = between("CUDA(cudaMemcpyAsync(receive_device", ";")
HOST_WAIT = "CUDA(cudaStreamSynchronize(halo));"
WAITALL = "MPI(MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE));"
REQUESTS = "MPI_Request requests[2 * FACES];"
RECEIVES = between(
    "for (int face = 0; face < FACES; face++)\n        MPI(MPI_Irecv", "&requests[face]"
)
SENDS = between("for (int face = 0; face < FACES; face++)\n        MPI(MPI_Isend", "[FACES + face]")
EVENTS = between("CUDA(cudaEventRecord(halo_done", "cudaStreamWaitEvent(halo")
FILL = "launch_fill(box, u, 0);"
EQUAL = ("cudaStreamNonBlocking, highest", "cudaStreamNonBlocking, lowest")
PAGEABLE = [
    (f"CUDA(cudaMallocHost((void **)&{name}, faces_bytes));", f"{name} = malloc(faces_bytes);")
    for name in ("send_host", "receive_host")
]
BLOCKING_COPIES = [
    (
        COPY_OUT,
        HOST_WAIT + "cudaMemcpy(send_host, send_device, faces_bytes, cudaMemcpyDefault);",
    ),
    (COPY_IN, "CUDA(cudaMemcpy(receive_device, receive_host, faces_bytes, cudaMemcpyDefault));"),
]
ONE_FACE_IN = """CUDA(cudaMemcpyAsync(receive_device + f * face_cells,
    receive_host + f * face_cells, faces_bytes / FACES, cudaMemcpyHostToDevice, halo));"""

ANY_FACE = [
    ("#include", "#include <string.h>\n#include"),
    (RECEIVES, ""),
    (
        WAITALL,
        """for (int n = 0; n < FACES; n++) {
            double face[face_cells];
            MPI_Status s;
            MPI_Recv(face, face_cells, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, grid, &s);
            memcpy(receive_host + (s.MPI_TAG ^ 1) * face_cells, face, sizeof face);
        }
        MPI_Waitall(FACES, requests + FACES, MPI_STATUSES_IGNORE);""",
    ),
]
PACK_FIRST_ON_AN_IDLE_GPU = [
    (BULK, ""),
    (PACK, PACK + BULK),
    (EVENTS, "CUDA(cudaDeviceSynchronize());"),
]

SET_DEVICE = "CUDA(cudaSetDevice(rank % gpus));"
ALLOCATE = "double *u, *next;"
COUNTED = (BULK, "static int count; count++;" + BULK)
QUERY = "cudaStreamQuery(halo) != cudaSuccess"
FIELDS = between(ALLOCATE, "cudaMalloc((void **)&next")
STREAMS = between("int lowest, highest;", "Priority(&halo")
REORDER = ("periodic, 0, &grid", "periodic, 1, &grid")
HOST = "MPI_Comm host; MPI_Comm_split_type(grid, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);"
TO_THE_ROOT = (
    "Allreduce(mine, worst, 2, MPI_DOUBLE, MPI_MAX,",
    "Reduce(mine, worst, 2, MPI_DOUBLE, MPI_MAX, 0,",
)
PROPERTIES = "struct cudaDeviceProp gpu; cudaGetDeviceProperties(&gpu, 0);"
STATUSES = [("MPI_STATUSES_IGNORE", "ends"), (REQUESTS, REQUESTS + "MPI_Status ends[2 * FACES];")]
# No stream, event or priority: the bulk kernel is only launched between the copy and MPI.
NO_STREAMS = edited(
    *((new, old) for old, new in PAGEABLE),
    ("launch_bulk(box, u, next, 0);", ""),
    ("// TODO 4", "launch_bulk(box, u, next, 0); //"),
    source=TASK,
)


def including(*headers):
    return "#include", "".join(f"#include <{name}.h>\n" for name in headers) + "#include"


def write_combined(name):
    return (
        f"cudaMallocHost((void **)&{name}, faces_bytes)",
        f"cudaHostAlloc((void **)&{name}, faces_bytes, cudaHostAllocWriteCombined)",
    )


RIGHT = {
    "host_waits": edited((EVENTS, "CUDA(cudaDeviceSynchronize());")),
    "persistent": edited(
        (REQUESTS, "static " + REQUESTS + "static int made; if (!made++) {"),
        ("MPI_Irecv", "MPI_Recv_init"),
        ("MPI_Isend", "MPI_Send_init"),
        (WAITALL, "} MPI(MPI_Startall(2 * FACES, requests));" + WAITALL),
    ),
    "cuda_aware": edited(
        (COPY_OUT, ""),
        (COPY_IN, ""),
        ("MPI_Irecv(receive_host", "MPI_Irecv(receive_device"),
        ("MPI_Isend(send_host", "MPI_Isend(send_device"),
    ),
    # One loop polls the bulk kernel, which ends last, together with the messages.
    "polling": edited(
        (HOST_WAIT, "while (cudaStreamQuery(halo) == cudaErrorNotReady) {}"),
        (
            WAITALL,
            """for (int left = 2 * FACES, busy = 1; left || busy;) {
                int f, flag;
                busy = cudaStreamQuery(bulk) != cudaSuccess;
                MPI(MPI_Testany(2 * FACES, requests, &f, &flag, MPI_STATUS_IGNORE));
                left -= flag && f != MPI_UNDEFINED;
            }""",
        ),
    ),
    "face_by_face": edited(
        (COPY_IN, ""),
        (
            WAITALL,
            "for (int n = 0, f; n < FACES; n++) {"
            f"MPI(MPI_Waitany(FACES, requests, &f, MPI_STATUS_IGNORE)); {ONE_FACE_IN} }}{WAITALL}",
        ),
    ),
    # The kernels share a stream, with the pack in front, so priority is not needed.
    "pack_in_front": edited(
        EQUAL,
        (BULK, ""),
        (
            PACK,
            "launch_pack(box, u, send_device, bulk); CUDA(cudaEventRecord(step_done, bulk));"
            f"{BULK} CUDA(cudaStreamWaitEvent(halo, step_done, 0));",
        ),
        (UNPACK, ""),
        (
            "CUDA(cudaEventRecord(step_done, bulk));\n",
            "launch_unpack(box, receive_device, next, bulk);",
        ),
        ("CUDA(cudaStreamWaitEvent(halo, step_done, 0));\n}", "}"),
    ),
    "pack_first_on_an_idle_gpu": edited(EQUAL, *PACK_FIRST_ON_AN_IDLE_GPU),
    "any_source_by_tag": edited(("neighbour[face],\n", "MPI_ANY_SOURCE,\n")),
    "any_face_then_a_barrier": edited(*ANY_FACE, (UNPACK, UNPACK + "MPI_Barrier(grid);")),
    "blocking_copies_and_sends": edited(
        *BLOCKING_COPIES,
        ("MPI_Isend", "MPI_Send"),
        (", &requests[FACES + face]", ""),
        ("Waitall(2 * FACES", "Waitall(FACES"),
    ),
    "zero_copy": edited(
        (COPY_OUT, ""),
        (COPY_IN, ""),
        ("u, send_device, halo", "u, send_host, halo"),
        ("box, receive_device", "box, receive_host"),
    ),
    # Its names are also the C library's and the stand-in's.
    "own_names": edited(
        ("#include", "#include <cuda.h>\n#include <nvToolsExt.h>\n#include"),
        (STEP, "double *send, *recv; void allocate(void) {}\n" + STEP),
    ),
    "counts_its_polls": edited((HOST_WAIT, f"static long polls; while ({QUERY}) polls++;")),
    "backs_off": edited(
        including("unistd"),
        (HOST_WAIT, f"for (int us = 1; {QUERY}; us = us < 500 ? 2 * us : us) usleep(us);"),
    ),
    "polls_then_waits": edited((HOST_WAIT, f"for (int n = 0; n < 9 && {QUERY};) n++;{HOST_WAIT}")),
    "waits_for_some": edited(
        (COPY_IN, ""),
        (
            WAITALL,
            f"""for (int left = FACES, n, which[FACES]; left; left -= n) {{
                MPI_Waitsome(FACES, requests, &n, which, MPI_STATUSES_IGNORE);
                for (int i = 0; i < n; i++) {{ int f = which[i]; {ONE_FACE_IN} }}
            }}{WAITALL}""",
        ),
    ),
    "reordered": edited(REORDER),
    "gpu_by_local_rank": edited(
        (
            SET_DEVICE,
            """MPI_Comm host;
            int local;
            MPI_Comm_split_type(grid, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
            MPI_Comm_rank(host, &local);
            MPI_Comm_free(&host);
            CUDA(cudaSetDevice(local % gpus));""",
        )
    ),
    "talks_within_a_host": edited(
        REORDER,
        (
            FILL,
            HOST
            + """int size, local, sum, last;
            MPI_Comm_size(host, &size);
            MPI_Comm_rank(host, &local);
            MPI_Allreduce(&local, &sum, 1, MPI_INT, MPI_SUM, host);
            last = rank;
            MPI_Bcast(&last, 1, MPI_INT, size - 1, host);
            CHECK(2 * sum == size * (size - 1) && last == rank - local + size - 1, "odd host");"""
            + FILL,
        ),
    ),
    "only_the_root_decides": edited(TO_THE_ROOT, ("right = worst", "right = rank || worst")),
    "naps_between_tests": edited(
        including("unistd"),
        (
            WAITALL,
            """for (int f = 0; f < 2 * FACES; f++)
                for (int flag = 0; !flag;) {
                    MPI_Test(&requests[f], &flag, MPI_STATUS_IGNORE);
                    if (!flag) usleep(200);
                }""",
        ),
    ),
    "polls_the_timer": edited(
        (
            HOST_WAIT,
            """cudaEvent_t e;
            cudaEventCreate(&e);
            cudaEventRecord(e, halo);
            for (float ms; cudaEventElapsedTime(&ms, e, e) == cudaErrorNotReady;) {}
            cudaEventDestroy(e);""",
        )
    ),
    "one_allocation": edited(
        (
            between(ALLOCATE, "cudaMalloc((void **)&receive_device"),
            """double *u, *next;
            CUDA(cudaMalloc((void **)&u, 2 * (field_bytes(box) + faces_bytes)));
            next = u + field_bytes(box) / sizeof *u;
            send_device = next + field_bytes(box) / sizeof *u;
            receive_device = send_device + FACES * face_cells;""",
        )
    ),
    "asks_for_room": edited(
        (FILL, PROPERTIES + 'CHECK(2 * field_bytes(box) < gpu.totalGlobalMem, "full");' + FILL)
    ),
    "aligns_to_pages": edited(
        (
            PAGEABLE[0][0],
            """posix_memalign((void **)&send_host, 4096, faces_bytes);
            CHECK((size_t)send_host % 4096 == 0 && (size_t)u % 256 == 0, "not aligned");
            CUDA(cudaHostRegister(send_host, faces_bytes, 0));""",
        )
    ),
    "registers_arrays": edited(
        *(
            (
                old,
                f"static double {name}_room[FACES * 400 * 400]; {name} = {name}_room;"
                f"CUDA(cudaHostRegister({name}, faces_bytes, 0));",
            )
            for (old, _), name in zip(PAGEABLE, ("send_host", "receive_host"), strict=True)
        )
    ),
    "events_of_a_step": edited(
        (EVENTS, "cudaEventCreate(&halo_done);" + EVENTS + "cudaEventDestroy(halo_done);")
    ),
    "keeps_the_old_step": edited((STEP, f"void old(void) {{ {COPY_OUT} }}\n{STEP}")),
    "sums_on_the_host": edited(
        (
            "double mine[2]",
            """double *all = malloc(field_bytes(box)), sum = 0;
            CUDA(cudaMemcpy(all, u, field_bytes(box), cudaMemcpyDeviceToHost));
            for (size_t i = 0, n = field_bytes(box) / sizeof *all; i < n; i++) sum += all[i];
            free(all);
            double mine[2]""",
        )
    ),
    "skips_the_last_exchange": edited(COUNTED, (PACK, "if (count == box.steps) return;" + PACK)),
    "sends_in_pieces": edited(
        (
            between(REQUESTS, WAITALL),
            """for (int at = 0; at < face_cells; at += 8192) {
                int n = face_cells - at < 8192 ? face_cells - at : 8192;
                for (int f = 0; f < FACES; f++)
                    MPI_Sendrecv(send_host + f * face_cells + at, n, MPI_DOUBLE, neighbour[f], f,
                        receive_host + (f ^ 1) * face_cells + at, n, MPI_DOUBLE, neighbour[f ^ 1],
                        f, grid, MPI_STATUS_IGNORE);
            }""",
        )
    ),
    "copies_on_the_host": edited(
        (FILL, FILL + "spare = malloc(faces_bytes);"),
        (STEP, "static double *spare;\n" + STEP),
        (
            HOST_WAIT,
            HOST_WAIT + "for (int i = 0; i < FACES * face_cells; i++) spare[i] = send_host[i];",
        ),
        ("MPI_Isend(send_host", "MPI_Isend(spare"),
    ),
    "warms_up": edited((FILL, FILL + "launch_pack(box, u, send_device, 0);")),
    "write_combined_receive": edited(write_combined("receive_host")),
    "reduces_a_literal": edited(
        ("(mine, worst", "((double[]){mine[0], mine[1]}, worst"),
        (FILL, "MPI_Bcast(&face_cells, sizeof face_cells, MPI_BYTE, 0, grid);" + FILL),
    ),
}

# The source, a finding's code, and some text from each line that the finding must name.
WRONG = {
    "task": (TASK, "no_overlap", "launch_bulk(", "launch_pack("),
    "equal": (edited(EQUAL), "pack_queued", BULK, PACK, "Priority(&halo", "Priority(&bulk"),
    "clamped": (edited((EQUAL[0], "cudaStreamNonBlocking, 9")), "pack_queued", PACK),
    "pack_first_in_a_queue": (edited(EQUAL, (BULK, ""), (PACK, PACK + BULK)), "pack_queued", PACK),
    "bulk_overtakes": (
        edited(("&lowest, &highest", "&highest, &lowest"), *PACK_FIRST_ON_AN_IDLE_GPU),
        "pack_queued",
        PACK,
    ),
    "any_face": (edited(*ANY_FACE), "race", "MPI_ANY_SOURCE"),
    "device_wait": (
        edited((HOST_WAIT, "CUDA(cudaDeviceSynchronize()); // here")),
        "no_overlap",
        "// here",
    ),
    "default_stream": (
        edited(*BLOCKING_COPIES, ("cudaStreamNonBlocking, lowest", "cudaStreamDefault, lowest")),
        "no_overlap",
        "cudaMemcpy(send_host",
    ),
    "waits_for_this_bulk": (
        edited(
            (BULK, BULK + "CUDA(cudaEventRecord(step_done, bulk));"),
            (PACK, "CUDA(cudaStreamWaitEvent(halo, step_done, 0)); // here\n" + PACK),
        ),
        "no_overlap",
        "// here",
    ),
    "bulk_too_late": (edited((BULK, ""), (UNPACK, UNPACK + BULK)), "no_overlap", WAITALL, BULK),
    "frees_in_the_step": (
        edited((PACK, "void *p; CUDA(cudaMalloc(&p, 8)); CUDA(cudaFree(p));\n" + PACK)),
        "no_overlap",
        "cudaMalloc(&p",
    ),
    "one_query": (edited((HOST_WAIT, "cudaStreamQuery(halo);")), "race", COPY_OUT, "MPI_Isend"),
    "sleeps": (
        edited((HOST_WAIT, "usleep(900000);"), ("#include", "#include <unistd.h>\n#include")),
        "race",
        "MPI_Isend",
    ),
    "pageable_copy_in": (edited(*PAGEABLE, *BLOCKING_COPIES), "race", "cudaMemcpy(receive", UNPACK),
    "receives_too_soon": (
        edited((HOST_WAIT, ""), (SENDS, HOST_WAIT + SENDS)),
        "buffer_reused",
        COPY_IN,
        "MPI_Irecv",
    ),
    "host_writes": (
        edited((WAITALL, "send_host[3] = 0;\n" + WAITALL)),
        "buffer_reused",
        "send_host[3]",
        "MPI_Isend",
    ),
    "host_clears": (
        edited(
            ("#include", "#include <string.h>\n#include"),
            (UNPACK, UNPACK + "\nmemset(receive_host, 0, faces_bytes);"),
        ),
        "buffer_reused",
        "memset",
        COPY_IN,
    ),
    "forgets_the_sends": (
        edited(("Waitall(2 * FACES", "Waitall(FACES")),
        "unfinished_request",
        "MPI_Isend",
    ),
    "sends_first": (
        edited(
            (RECEIVES, ""),
            (WAITALL, RECEIVES + WAITALL),
            ("MPI_Isend", "MPI_Send"),
            (", &requests[FACES + face]", ""),
        ),
        "deadlock",
        "MPI_Send(",
    ),
    "polls_for_ever": (
        edited(
            (SENDS, ""),
            (
                WAITALL,
                "for (int f = 0; !f;) MPI_Testall(FACES, requests, &f, MPI_STATUSES_IGNORE);",
            ),
        ),
        "deadlock",
        "MPI_Testall",
    ),
    "wrong_faces": (
        edited(("MPI_Irecv(receive_host + face", "MPI_Irecv(receive_host + (face ^ 1)")),
        "wrong_answer",
    ),
    "wrong_neighbour_along_z": (
        edited(("neighbour[face],\n", "neighbour[face == 5 ? 4 : face],\n")),
        "deadlock",
        WAITALL,
    ),
    "no_check": (edited(("largest_error(box, u)", "0")), "wrong_answer"),
    "too_few_steps": (edited((FILL, "box.steps--;" + FILL)), "wrong_answer"),
    "overrun": (
        edited(("send_device, faces_bytes, c", "send_device, 8 * faces_bytes, c")),
        "bad_call",
    ),
    "no_event": (edited(("&halo_done", "&step_done")), "bad_call", "cudaEventRecord(halo_done"),
    "device_pointer": (edited((UNPACK, UNPACK + "\nnext[0] = 1;")), "bad_call", "next[0]"),
    "crash": (edited((BULK, "*(volatile int *)8 = 1;")), "crash", "volatile"),
    "recursion": (edited((BULK, "step(u, next);")), "crash"),
    "loop": (edited((BULK, "for (int i = 0; i < 2;) u += 0;")), "endless_loop", "i < 2;)"),
    "loop_of_calls": (edited(("done++", "done += 0")), "endless_loop"),
    "gives_up": (edited((BULK, 'CHECK(0, "no luck");')), "exit", "no luck"),
    "no_streams": (NO_STREAMS, "no_overlap", "launch_pack(", "cudaMemcpy(send_host"),
    "two_bulk_kernels": (edited((BULK, BULK + BULK)), "no_overlap"),
    "naps": (edited(including("unistd"), (BULK, "usleep(5000);" + BULK)), "no_overlap", "usleep"),
    # Several GPUs.
    "streams_before_the_device": (
        edited((STREAMS, ""), ("int rank = join_grid();", STREAMS + "\nint rank = join_grid();")),
        "bad_call",
        "Priority(&bulk",
    ),
    "fields_before_the_device": (
        edited((FIELDS, ""), ("int rank = join_grid();", FIELDS + "\nint rank = join_grid();")),
        "bad_call",
        "cudaMalloc((void **)&u",
    ),
    "event_before_the_device": (
        edited(
            (between("CUDA(cudaEventCreateWithFlags(&halo_done", ";"), ""),
            (SET_DEVICE, "cudaEventCreate(&halo_done);" + SET_DEVICE),
        ),
        "bad_call",
        "cudaEventRecord(halo_done",
    ),
    "a_gpu_for_each_rank": (edited(("rank % gpus", "rank")), "bad_call", "cudaSetDevice"),
    "four_gpus": (edited(("rank % gpus", "rank % 4")), "bad_call", "cudaSetDevice"),
    "no_device": (edited((SET_DEVICE, "")), "shared_gpu"),
    "reset": (edited((FILL, "cudaDeviceReset();" + FILL)), "bad_call", FILL),
    # The ends of variables and buffers.
    "one_status": (
        edited(("MPI_STATUSES_IGNORE", "&one"), (REQUESTS, REQUESTS + "MPI_Status one;")),
        "bad_call",
        "MPI_Waitall",
    ),
    "six_requests": (edited((REQUESTS, "MPI_Request requests[FACES];")), "bad_call", "MPI_Isend"),
    "short_result": (edited(("worst[2];", "worst[1];")), "bad_call", "MPI_Allreduce"),
    "times_of_64_steps": (
        edited(COUNTED, (PACK, "static double times[64]; times[count] = 0;\n" + PACK)),
        "crash",
    ),
    "sends_from_a_block": (
        edited(
            including("string"),
            ("MPI(MPI_Isend(send_host + face * face_cells,", "MPI(MPI_Isend(copy,"),
            (
                "face++)\n        MPI(MPI_Isend",
                "face++) { double copy[64]; memcpy(copy, send_host + face * face_cells, 512);"
                "MPI(MPI_Isend",
            ),
            (WAITALL, "}\n" + WAITALL),
        ),
        "bad_call",
        WAITALL,
    ),
    "receives_into_a_constant": (
        edited(
            (STEP, "static const double room[FACES * 64] = {1};\n" + STEP),
            ("MPI_Irecv(receive_host", "MPI_Irecv((double *)room"),
        ),
        "crash",
        WAITALL,
    ),
    # Several hosts.
    "place_on_the_host": (
        edited(("MPI(MPI_Comm_rank(grid", HOST + "MPI(MPI_Comm_rank(host")),
        "wrong_answer",
    ),
    "place_from_the_launcher": (
        edited(("coords(grid, rank", 'coords(grid, atoi(getenv("SLURM_LOCALID"))')),
        "wrong_answer",
    ),
    "gpu_by_share_of_the_job": (edited(("rank % gpus", "rank * gpus / ranks")), "shared_gpu"),
    "barrier_on_the_host": (
        edited(*ANY_FACE, (UNPACK, UNPACK + HOST + "MPI_Barrier(host); MPI_Comm_free(&host);")),
        "race",
    ),
    # Sizes.
    "faces_on_the_stack": (
        edited(
            (PAGEABLE[0][0], "double room[2][FACES * face_cells]; send_host = room[0];"),
            (PAGEABLE[1][0], "receive_host = room[1];"),
        ),
        "crash",
    ),
    "fixed_buffers": (
        edited(("&send_host, faces_bytes", "&send_host, 1 << 20")),
        "bad_call",
        COPY_OUT,
    ),
    "fixed_arrays": (
        edited((PAGEABLE[0][0], "static double room[1 << 16]; send_host = room;")),
        "bad_call",
        COPY_OUT,
    ),
    "fixed_offsets": (
        edited(("send_host + face * face_cells", "send_host + face * 64")),
        "wrong_answer",
    ),
    "short_count": (edited(("int face_cells;", "unsigned short face_cells;")), "bad_call"),
    "first_megabyte": (
        edited(("receive_host, faces_bytes, c", "receive_host, faces_bytes % (1 << 20), c")),
        "wrong_answer",
    ),
    "waits_if_small": (edited((HOST_WAIT, "if (box.edge < 99) " + HOST_WAIT)), "race", COPY_OUT),
    "fields_wait_if_small": (
        edited(
            ("CUDA(cudaStreamWaitEvent(bulk", "if (box.edge < 99) CUDA(cudaStreamWaitEvent(bulk"),
            source=RIGHT["one_allocation"],
        ),
        "race",
        BULK,
        UNPACK,
    ),
    "less_work": (edited((FILL, "box.work = 1;" + FILL)), "bad_call"),
    # Later steps.
    "tenth_step": (edited(COUNTED, (HOST_WAIT, "if (count % 10) " + HOST_WAIT)), "race", COPY_OUT),
    "byte_of_steps": (
        edited(COUNTED, (HOST_WAIT, "if ((unsigned char)count) " + HOST_WAIT)),
        "race",
    ),
    "growing_tags": (
        edited(
            COUNTED,
            ("face ^ 1, g", "(face ^ 1) + 999 * count, g"),
            ("], face,", "], face + 999 * count,"),
        ),
        "bad_call",
    ),
    "leaks_events": (edited((BULK, BULK + "cudaEventCreate(&halo_done);")), "leak", BULK),
    "even_steps": (
        edited(("largest_error(box, u)", "largest_error(box, box.steps % 2 ? next : u)")),
        "wrong_answer",
    ),
    # What else CUDA and MPI may do.
    "few_polls": (edited((HOST_WAIT, f"for (int n = 0; n < 9 && {QUERY};) n++;")), "race"),
    "if_it_has_ended": (
        edited((HOST_WAIT, f"if ({QUERY}) {HOST_WAIT} else send_host[9] = 0;")),
        "wrong_answer",
    ),
    "trusts_the_clock": (
        edited((HOST_WAIT, f"double t = MPI_Wtime(); if (MPI_Wtime() - t < 0.1) {HOST_WAIT}")),
        "race",
    ),
    "meets_by_its_own_clock": (
        edited(
            (UNPACK, UNPACK + "static double t; if (MPI_Wtime() - t > 0.5) {\n"),
            (EVENTS, "MPI_Barrier(grid); t = MPI_Wtime(); }" + EVENTS),
        ),
        "deadlock",
        "MPI_Barrier",
    ),
    "meets_by_its_gpus_clock": (
        edited(
            (
                FILL,
                """cudaEvent_t e; float ms;
                cudaEventCreate(&e); cudaEventRecord(e, 0); cudaEventSynchronize(e);
                cudaEventElapsedTime(&ms, e, e);
                if (ms > 9) MPI_Barrier(grid);"""
                + FILL,
            )
        ),
        "deadlock",
        "MPI_Barrier",
    ),
    "some_is_one": (
        edited(("i < n; i++", "i < 1; i++"), source=RIGHT["waits_for_some"]),
        "wrong_answer",
    ),
    "place_in_the_world": (
        edited(REORDER, ("MPI_Comm_rank(grid", "MPI_Comm_rank(MPI_COMM_WORLD")),
        "wrong_answer",
    ),
    "broadcast_as_a_barrier": (
        edited(*ANY_FACE, (UNPACK, UNPACK + "int n = 0; MPI_Bcast(&n, 1, MPI_INT, 0, grid);")),
        "race",
    ),
    "room_for_one_index": (
        edited(("which[FACES]", "room[1], *which = room"), source=RIGHT["waits_for_some"]),
        "bad_call",
        "MPI_Waitsome",
    ),
    "naps_with_neighbours": (
        edited(including("unistd"), (BULK, "if (box.ranks[0] > 1) usleep(5000);" + BULK)),
        "no_overlap",
    ),
    "naps_on_one_rank": (
        edited(including("unistd"), (BULK, "if (box.place[0] == 1) usleep(5000);" + BULK)),
        "no_overlap",
        "usleep",
    ),
    "naps_between_polls": (
        edited(including("unistd"), (HOST_WAIT, f"while ({QUERY}) usleep(10000);")),
        "no_overlap",
        "usleep",
    ),
    # Arguments.
    "zero_as_no_request": (
        edited((REQUESTS, f"static {REQUESTS}\n{WAITALL} // here")),
        "bad_call",
        "// here",
    ),
    "null_as_no_status": (edited(("MPI_STATUSES_IGNORE", "NULL")), "bad_call", "MPI_Waitall"),
    "other_datatype": (edited(("MPI_DOUBLE", "MPI_LONG")), "bad_call"),
    "reduces_doubles_as_floats": (
        edited(("2, MPI_DOUBLE", "2, MPI_FLOAT"), ("worst[2];", "worst[2] = {0, 0};")),
        "bad_call",
        "MPI_Allreduce",
    ),
    "other_operations": (edited(("MPI_MAX", "rank ? MPI_MAX : MPI_MIN")), "deadlock"),
    "reduces_in_place": (edited(("(mine, worst", "(worst, worst")), "bad_call", "MPI_Allreduce"),
    "ended_request": (
        edited(
            (WAITALL, f"MPI_Request r = requests[0];{WAITALL}\nMPI_Wait(&r, MPI_STATUS_IGNORE);")
        ),
        "bad_call",
        "MPI_Wait(&r",
    ),
    "starts_mpi_again": (
        edited(("return right", "MPI_Init(0, 0); MPI_Finalize(); return right")),
        "bad_call",
        "MPI_Init(0",
    ),
    "freed_grid": (edited((FILL, "MPI_Comm c = grid; MPI_Comm_free(&c);" + FILL)), "bad_call"),
    "partly_pinned": (
        edited((PAGEABLE[0][0], PAGEABLE[0][1] + "cudaHostRegister(send_host, face_cells, 0);")),
        "bad_call",
        COPY_OUT,
    ),
}

# The source, and some text from a line that the finding must name.
UNSUPPORTED = {
    "sections": (
        edited(
            (PACK, "\n#pragma omp parallel sections\n{\n#pragma omp section\n{" + PACK),
            (REQUESTS, ""),
            (BULK, BULK + REQUESTS),
            (HOST_WAIT, HOST_WAIT + "}\n#pragma omp section\n{"),
            (WAITALL, WAITALL + "}}"),
        ),
        "#pragma omp",
    ),
    "fork": (edited((BULK, "int fork(void); fork();")), "fork()"),
    "atomics": (edited((BULK, BULK + "static _Atomic int n; n++;")), "_Atomic"),
    "dice": (edited((HOST_WAIT, "if (rand() % 9999) " + HOST_WAIT)), "rand()"),
    "bounded_poll": (edited((HOST_WAIT, f"for (int n = 0; n < 1e6 && {QUERY};) n++;")), QUERY),
    "timed_poll": (
        edited(
            including("time"), (HOST_WAIT, f"long t = time(0); while ({QUERY} && time(0) < t + 9);")
        ),
        QUERY,
    ),
    "bounded_tests": (
        edited(
            (
                WAITALL,
                """int tries = 1000, flag;
                do for (int f = 0; f < 2 * FACES; f++)
                    MPI_Test(&requests[f], &flag, MPI_STATUS_IGNORE);
                while (--tries);""",
            )
        ),
        "MPI_Test(",
    ),
    "never_set": (
        edited(
            (
                WAITALL,
                "for (int all; !all;) MPI_Testall(2 * FACES, requests, &all, MPI_STATUSES_IGNORE);",
            )
        ),
        "int all;",
    ),
    "all_read_the_roots_result": (edited(TO_THE_ROOT), "int right"),
    "error_of_a_status": (
        edited((WAITALL, WAITALL + '\nCHECK(!ends[0].MPI_ERROR, "lost");'), *STATUSES),
        "MPI_ERROR",
    ),
    "broadcasts_the_roots_verdict": (
        edited(TO_THE_ROOT, ("TOLERANCE;", "TOLERANCE; MPI_Bcast(&right, 1, MPI_INT, 0, grid);")),
        "int right",
    ),
    "other_property": (edited((FILL, PROPERTIES + "gpu.pciBusID++;" + FILL)), "pciBusID"),
    "other_build": (edited((HOST_WAIT, f"\n#ifndef OPEN_MPI\n{HOST_WAIT}\n#endif")), "OPEN_MPI"),
    "never_run": (edited((UNPACK, f'{UNPACK}\nif (getenv("AGAIN")) {COPY_IN}')), "AGAIN"),
    "write_combined_send": (edited(write_combined("send_host")), "MPI_Isend"),
    "registers_each_step": (
        edited(
            PAGEABLE[0],
            (BULK, "CUDA(cudaHostRegister(send_host, faces_bytes, 0));\n" + BULK),
            (UNPACK, UNPACK + "CUDA(cudaHostUnregister(send_host));"),
        ),
        "cudaHostRegister",
    ),
    "two_gpus": (
        edited((FILL, FILL + "\ncudaSetDevice(0); cudaDeviceSynchronize();")),
        "Device(0)",
    ),
    "one_host": (
        edited(
            (FILL, FILL + "MPI_Comm_split_type(grid, MPI_COMM_TYPE_SHARED, 0, 0, &grid);"),
        ),
        "MPI_Irecv",
    ),
}

SENDRECV = re.search(r"(?s)for \(int face = 0.*?MPI_STATUS_IGNORE\)\);", TASK)[0]
BLOCKING = [EQUAL, (between(REQUESTS, WAITALL), SENDRECV)]
AFTER_TODO = {
    "1, 2": edited(*((new, old) for old, new in PAGEABLE), source=TASK),
    "3": edited(*BLOCKING, (EVENTS, ""), (HOST_WAIT, "")),
    "4": edited(*BLOCKING, (EVENTS, "")),
    "5": edited(*BLOCKING),
    "6": edited(EQUAL),
    "7": SOLUTION,
}
