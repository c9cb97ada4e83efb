from threadpoolctl import threadpool_info, threadpool_limits

from compcate.models.threads import one_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_overlap_keep_one_thread_to_the_end_and_then_give_the_others_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_thread(), one_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == before
