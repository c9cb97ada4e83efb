"""Running a workload under both arms. This is the only part of compcate that connects to a database."""
