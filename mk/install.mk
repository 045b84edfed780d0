# Installation and the source tarball.
