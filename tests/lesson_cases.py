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
    "warms_up": edited((FILL, FILL + "launch_pack(box, u, send_device, 0);")),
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
    "exposed_copies": (
        edited(
            ("launch_bulk(box, u, next, 0);", ""),
            ("// TODO 4", "launch_bulk(box, u, next, 0); //"),
            source=TASK,
        ),
        "no_overlap",
        "cudaMemcpy(send_host",
        "cudaMemcpy(receive_device",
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
    "fork": (edited((BULK, "int fork(void); fork();")), "unsupported", "fork()"),
    "gives_up": (edited((BULK, 'CHECK(0, "no luck");')), "exit", "no luck"),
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
