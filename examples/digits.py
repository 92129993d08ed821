"""Train on the handwritten digits that scikit-learn ships, and print the held-out accuracy."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from widemargin import SVC

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = SVC(C=10).fit(X, y)
print(f"Held-out accuracy: {model.score(X_test, y_test):.4f}")
