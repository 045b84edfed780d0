! Written next.
