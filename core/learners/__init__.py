"""Models of features alone: trees and linear models, and our own ways of training them."""
