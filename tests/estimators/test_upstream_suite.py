"""scikit-learn's own tests of `sklearn.svm`, from the installed package, run on our classes."""

import inspect
import re
import warnings
from fnmatch import fnmatch
from importlib import import_module
from unittest import mock

import pytest
from sklearn import svm

import widemargin

NAMES = "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR", "l1_min_c"
OURS = {name: getattr(widemargin, name) for name in NAMES}

WORDING = "It pins the wording of a message."
PRIVATE = "It pins a private attribute."
NEGATIVE = "A negative weight is an error."
EXPECTED_FAILURES = {
    "test_tweak_params": PRIVATE,
    "test_gamma_scale": PRIVATE,
    "test_svc_raises_error_internal_representation": PRIVATE,
    "test_negative_sample_weights_mask_all_samples[*": WORDING,
    "test_svc_nonfinite_params": WORDING,
    "test_libsvm_convergence_warnings": WORDING,
    "test_timeout[*": WORDING,
    "test_linear_svm_convergence_warnings": WORDING,
    "test_linearsvc_parameters?False-l2-hinge]": "dual has no effect.",
    "test_linearsvc_parameters?True-l1-squared_hinge]": "dual has no effect.",
    "test_probability_raises_futurewarning[*": "probability is not deprecated.",
    "test_svc_nusvc_probA_probB_deprecated[*": "probA_ and probB_ are not deprecated.",
    "test_negative_weights_svc_leave_just_one_label[*": NEGATIVE,
    "test_negative_weights_svc_leave_two_labels[partial-mask-label-1-*": NEGATIVE,
    "test_negative_weight_equal_coeffs[partial-mask-label-1-*": NEGATIVE,
    "test_svc_ovr_tie_breaking[*": "break_ties is True by default.",
    "test_svc_invalid_break_ties_param[*": "break_ties works with the 'ovo' shape.",
    "test_bad_input[*": "A model fitted on dense rows predicts sparse ones.",
    "test_sparse_precomputed[*": "A precomputed kernel may be sparse.",
    "test_svr_errors": "A kernel that gives the wrong shape is refused by fit, not by predict.",
    "test_custom_kernel_not_array_input[SVC*": "Its kernel works only on two equal lists of rows.",
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def upstream_tests(module_name):
    """Give a module's tests, except those that never reach one of our classes."""
    bounds = mock.patch("sklearn.svm._bounds.l1_min_c", widemargin.l1_min_c)
    # Parameters name classes, and so do imports.
    with mock.patch.multiple(svm, **OURS), bounds, warnings.catch_warnings():
        warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
        module = import_module(f"sklearn.svm.tests.{module_name}")
    return {
        name: staticmethod(test)
        for name, test in vars(module).items()
        if name.startswith("test_")
        and inspect.isfunction(test)
        and re.search(rf"({'|'.join(OURS)})\b", inspect.getsource(test))
    }


TestDense = type("TestDense", (), upstream_tests("test_svm"))
TestSparse = type("TestSparse", (), upstream_tests("test_sparse"))
TestBounds = type("TestBounds", (), upstream_tests("test_bounds"))


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def swapped_in(request):
    for pattern, reason in EXPECTED_FAILURES.items():
        if fnmatch(request.node.name, pattern):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    with mock.patch.multiple(svm, **OURS):
        yield
