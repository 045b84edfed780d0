"""ReFrame settings for trying the check on one host, with mpirun and no batch system."""

site_configuration = {
    "systems": [
        {
            "name": "one_host",
            "hostnames": [".*"],
            "partitions": [
                {
                    "name": "mpi",
                    "scheduler": "local",
                    "launcher": "mpirun",
                    "environs": ["builtin"],
                    "max_jobs": 1,
                }
            ],
        }
    ]
}
